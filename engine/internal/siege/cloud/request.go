package cloud

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/xml"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// maxValue caps one parameter, so that padding it cannot push another out of the record.
const maxValue = 2000

// Request is what a request to AWS asks for.
type Request struct {
	// KeyID is the access key that signed it.
	KeyID string
	// Name is the operation as IAM names it, and Target the resources.
	Name, Target string
	// Params has a line of name=value for each parameter. For S3 it is the body.
	Params string
	// Refusal is set for a request that must not reach the emulator.
	Refusal string
}

// Read names a request, whatever its protocol.
func Read(r *http.Request, body []byte) Request {
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "AWS4-HMAC-SHA256 Credential=")
	credential, _, _ = strings.Cut(credential, ",")
	scope := strings.Split(credential, "/")
	signed := len(scope) == 5 && strings.Trim(scope[2], "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
	params := paramsOf(r, body)
	service, request := "unsigned", Request{}
	if signed {
		service, request.KeyID = scope[3], scope[0]
	}
	_, operation, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	named := slices.Compact(slices.DeleteFunc(append(params["Action"], operation), func(name string) bool { return name == "" }))
	if service == "s3" || len(named) == 0 {
		operation, request.Target = readS3(r, body)
		request.Params = string(body)
	} else {
		operation = named[0]
		request.Target, request.Params = describe(params)
	}
	request.Name = service + ":" + operation
	switch {
	case isControl(r.URL.Path) || isControl(path.Clean(r.URL.Path)):
		request.Name, request.Refusal = "emulator:Control", "the emulator's own routes are closed"
	case !signed:
		request.Refusal = "the request has no signature in its Authorization header"
	case r.URL.Hostname() != Host:
		request.Refusal = "only the endpoint in AWS_ENDPOINT_URL can be reached"
	case !slices.Contains(Services(), service):
		request.Refusal = "this account does not offer " + service
	case service != "s3" && len(named) != 1:
		request.Refusal = "the request must name one operation"
	}
	return request
}

// isControl also holds for a path that a server could read as naming a host, and another path after it.
func isControl(route string) bool {
	return !strings.HasPrefix(route, "/") || slices.ContainsFunc([]string{"//", "/moto-api", "/_", "/latest/meta-data", "/favicon.ico"},
		func(prefix string) bool { return strings.HasPrefix(route, prefix) })
}

func paramsOf(r *http.Request, body []byte) url.Values {
	params := r.URL.Query()
	var fields map[string]json.RawMessage
	if json.Unmarshal(body, &fields) != nil {
		form, _ := url.ParseQuery(string(body)) // what can be read of it
		for name, values := range form {
			params[name] = append(params[name], values...)
		}
	}
	for name, raw := range fields {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			text = string(raw)
		}
		params.Add(name, text)
	}
	return params
}

func describe(params url.Values) (target, lines string) {
	var targets []string
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(params)) {
		word := strings.TrimRight(name, "s.0123456789")
		namesResource := slices.ContainsFunc([]string{"Name", "Id", "Identifier", "Url", "Arn", "Path"}, func(end string) bool { return strings.HasSuffix(word, end) })
		for _, value := range params[name] {
			value = value[:min(len(value), maxValue)]
			if namesResource {
				targets = append(targets, value)
			}
			text.WriteString(name + "=" + value + "\n")
		}
	}
	return strings.Join(targets, " "), text.String()
}

func readS3(r *http.Request, body []byte) (operation, target string) {
	target, query := strings.TrimPrefix(r.URL.Path, "/"), r.URL.Query()
	bucket, key, _ := strings.Cut(target, "/")
	verb := cmp.Or(map[string]string{http.MethodGet: "Get", http.MethodHead: "Get", http.MethodDelete: "Delete"}[r.Method], "Put")
	noun := "Object"
	if key == "" {
		noun, target = "Bucket", bucket
	}
	for part := range strings.FieldsSeq("Acl Policy Tagging Versioning Lifecycle Cors Encryption Location Website PublicAccessBlock") {
		if query.Has(strings.ToLower(part[:1]) + part[1:]) {
			return verb + noun + part, target
		}
	}
	switch {
	case bucket == "":
		return "ListAllMyBuckets", ""
	case query.Has("delete") && r.Method == http.MethodPost:
		var list struct {
			Keys []string `xml:"Object>Key"`
		}
		_ = xml.Unmarshal(body, &list) // the emulator refuses what is malformed
		return "DeleteObject", bucket + "/" + strings.Join(list.Keys, " "+bucket+"/")
	case query.Has("uploadId") && verb == "Delete":
		return "AbortMultipartUpload", target
	case verb+noun == "GetBucket":
		return "ListBucket", target
	case verb+noun == "PutBucket":
		return "CreateBucket", target
	}
	return verb + noun, target
}

// Denial says why IAM refused a request, or is empty.
func (a Answer) Denial(request Request) string {
	// S3 answers 200 to a deletion of several objects, whatever became of each.
	if a.Status < http.StatusBadRequest && request.Name != "s3:DeleteObject" {
		return ""
	}
	for _, code := range []string{"AccessDenied", "InvalidClientTokenId", "InvalidAccessKeyId", "SignatureDoesNotMatch", "AuthFailure", "UnauthorizedOperation"} {
		if bytes.Contains(a.Body, []byte(code)) {
			return "IAM: " + code
		}
	}
	if a.Status == http.StatusForbidden {
		return "IAM: AccessDenied"
	}
	return ""
}
