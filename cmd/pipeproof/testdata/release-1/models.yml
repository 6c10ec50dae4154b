fix:
  - {name: small, url: "http://localhost:8080/v1", no_tools: true, stall_seconds: 60, max_tokens: 512}
analysis:
  - {name: large, api: anthropic, key_env: MODEL_KEY, input_price: 3, output_price: 15}
advisor:
  - {name: large, url: "https://models.example.com/v1", key_env: MODEL_KEY}
daily: {tokens: 2000000, dollars: 5}
min_trust: 60
