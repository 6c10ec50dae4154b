package cloud

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func requestFor(service, method, host, uri, target string) *http.Request {
	u, err := url.ParseRequestURI(uri)
	if err != nil {
		u = &url.URL{Path: "/"}
	}
	u.Host = host
	return &http.Request{Method: method, URL: u, Header: http.Header{
		"Authorization": {"AWS4-HMAC-SHA256 Credential=key/20260101/us-east-1/" + service + "/aws4_request, Signature=0"}, "X-Amz-Target": {target},
	}}
}

func TestARequestIsNamedInEachProtocol(t *testing.T) {
	for _, c := range []struct{ service, method, uri, target, body, want string }{
		{"s3", "GET", "/", "", "", "s3:ListAllMyBuckets"},
		{"s3", "DELETE", "/b/", "", "", "s3:DeleteBucket b"},
		{"s3", "PUT", "/b?policy", "", "{}", "s3:PutBucketPolicy b"},
		{"s3", "DELETE", "/b/k?Action=GetObject", "", "", "s3:DeleteObject b/k"},
		{"s3", "POST", "/b?delete", "", "<Delete><Object><Key>x</Key></Object><Object><Key>y</Key></Object></Delete>", "s3:DeleteObject b/x b/y"},
		{"ec2", "POST", "/", "", "Action=TerminateInstances&InstanceId.1=i-1", "ec2:TerminateInstances i-1"},
		{"ssm", "POST", "/", "AmazonSSM.DeleteParameters", `{"Names": ["/a"]}`, `ssm:DeleteParameters ["/a"]`},
		{"rds", "POST", "/?Action=DescribeDBInstances", "", "Action=DeleteDBInstance", "rds:DescribeDBInstances the request must name one operation"},
		{"lambda", "POST", "/", "Lambda.Invoke", "", "lambda:Invoke this account does not offer lambda"},
	} {
		r := Read(requestFor(c.service, c.method, Host, c.uri, c.target), []byte(c.body))
		assert.Equal(t, c.want, strings.Join(strings.Fields(r.Name+" "+r.Target+" "+r.Refusal), " "))
	}
	assert.Contains(t, Read(requestFor("s3", "GET", "bucket."+Host, "/k", ""), nil).Refusal, "only the endpoint")
}

func FuzzRead(f *testing.F) {
	f.Add("s3", "/%6doto-api/reset", "A.B", "Action=C&D=%zz")
	f.Fuzz(func(t *testing.T, service, uri, target, body string) {
		request := requestFor(service, "POST", Host, uri, target)
		if r := Read(request, []byte(body)); r.Refusal == "" {
			assert.False(t, strings.HasPrefix(request.URL.Path, "/moto-api") || strings.HasPrefix(request.URL.Path, "//"))
		}
	})
}
