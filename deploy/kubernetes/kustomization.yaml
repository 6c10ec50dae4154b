apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: pipeproof
resources: [server.yaml, executor.yaml]
# Point these at the images that you built and pushed.
images:
  - {name: pipeproof, newName: registry.example.com/pipeproof, newTag: dev}
  - {name: pipeproof-sandbox, newName: registry.example.com/pipeproof-sandbox, newTag: dev}
