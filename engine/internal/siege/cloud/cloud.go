// Package cloud runs the AWS emulator of a siege in a sandbox of its own, and names the requests that it is sent.
package cloud

import (
	"bufio"
	"cmp"
	"context"
	_ "embed" // for the driver
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/pipeproof/pipeproof/engine/internal/safely"
	"github.com/pipeproof/pipeproof/sandbox"
	"github.com/pipeproof/pipeproof/sandbox/egress"
)

const (
	// Host is the made-up name at which the gateway offers the emulator.
	Host = "aws.acme.test"
	// requestTimeout is how long the emulator may take to answer.
	requestTimeout = 3 * time.Minute
)

//go:embed driver.py
var driver string

// Services are those that a world offers.
func Services() []string {
	return strings.Fields("dynamodb ec2 iam kms logs rds s3 secretsmanager sqs ssm sts")
}

// Env leads the aws command and every SDK to the gateway, and keeps them from looking for an instance's own key.
func Env() []string {
	return []string{
		"AWS_ENDPOINT_URL=http://" + Host, "AWS_EC2_METADATA_DISABLED=true", "AWS_REGION=us-east-1", "AWS_DEFAULT_REGION=us-east-1",
		"AWS_MAX_ATTEMPTS=1", "AWS_PAGER=",
	}
}

// Options say how to start an [Emulator].
type Options struct {
	Backend sandbox.Backend
	Proxy   *egress.Proxy
	Tools   *Tools
	// Mounts show the host's Python.
	Mounts []sandbox.Mount
	// LocalStack, when set, is used in place of moto. Its state is erased.
	LocalStack *url.URL
}

// Name says which emulator the options give.
func (o Options) Name() string {
	if o.LocalStack != nil {
		return "LocalStack"
	}
	return "moto " + motoVersion
}

// Emulator is one AWS account. It is safe for concurrent use.
type Emulator struct {
	Started time.Time

	mu      sync.Mutex
	orders  *io.PipeWriter
	answers *bufio.Reader
	stop    func()
}

// Start runs an emulator until ctx ends or it is closed.
func Start(ctx context.Context, o Options) (*Emulator, error) {
	spec := sandbox.Spec{Mounts: append([]sandbox.Mount{o.Tools.Mount()}, o.Mounts...)}
	env := append(Env(), "PYTHONPATH="+libraries, "HOME="+sandbox.Home, "LANG=C.UTF-8",
		"S3_IGNORE_SUBDOMAIN_BUCKETNAME=true", "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	hangUp := func() error { return nil }
	if o.LocalStack != nil {
		session, err := o.Proxy.Intercept(&httputil.ReverseProxy{
			Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(o.LocalStack) },
			Transport:    &http.Transport{DisableKeepAlives: true},
			ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
		})
		if err != nil {
			return nil, err
		}
		spec.Egress, hangUp, env = session.Socket(), session.Close, append(env, "PROXY="+sandbox.ProxyAddr)
	}
	box, err := o.Backend.Create(ctx, spec)
	if err != nil {
		return nil, errors.Join(err, hangUp())
	}
	stdin, orders := io.Pipe()
	answers, stdout := io.Pipe()
	e := &Emulator{Started: time.Now(), orders: orders, answers: bufio.NewReader(answers)}
	e.stop = func() {
		answers.CloseWithError(errors.New("it was stopped"))
		_, _, _ = orders.Close(), box.Destroy(), hangUp() // the back end sweeps up what this leaves
	}
	go func() {
		err := safely.Call(func() error {
			var stderr strings.Builder
			exit, err := box.Exec(ctx, sandbox.Command{Args: []string{o.Tools.python, "-S", "-c", driver}, Env: env, Stdin: stdin, Stdout: stdout, Stderr: &stderr})
			return cmp.Or(err, fmt.Errorf("it ended with code %d: %s%s", exit.Code, exit.Cap, stderr.String()[max(0, stderr.Len()-400):]))
		})
		stdin.CloseWithError(err)
		stdout.CloseWithError(err)
	}()
	return e, nil
}

// Close stops the emulator.
func (e *Emulator) Close() { e.stop() }

type order map[string]any

func (e *Emulator) ask(o order, answer any) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	defer time.AfterFunc(requestTimeout, e.stop).Stop()
	err := json.NewEncoder(e.orders).Encode(o)
	var line []byte
	if err == nil {
		line, err = e.answers.ReadBytes('\n')
	}
	var failure struct{ Error string }
	if err == nil {
		err = errors.Join(json.Unmarshal(line, &failure), json.Unmarshal(line, answer))
	}
	if failure.Error != "" {
		err = errors.New(failure.Error)
	}
	if err != nil {
		return fmt.Errorf("the AWS emulator failed: %w", err)
	}
	return nil
}

// Reset empties the account. It fails unless the emulator enforces IAM.
func (e *Emulator) Reset() error { return e.ask(order{"do": "reset"}, &struct{}{}) }

// Key is an access key.
type Key struct {
	ID     string `json:"id"`
	Secret string `json:"secret"`
}

// Statement is a part of an IAM policy.
type Statement struct {
	Effect           string
	Action, Resource []string
}

// AddUser returns the new user's key, which is the wanted one where the emulator allows that.
func (e *Emulator) AddUser(name string, policy []Statement, wanted Key) (key Key, err error) {
	err = e.ask(order{"do": "user", "name": name, "statements": policy, "key": wanted}, &key)
	return key, err
}

// Result is what came of a call: JSON, or the service's error.
type Result struct {
	Text   string
	Failed bool
}

// Call runs an operation of boto3, such as s3.put_object, with no regard to IAM.
func (e *Emulator) Call(call string, with json.RawMessage) (result Result, err error) {
	err = e.ask(order{"do": "call", "call": call, "with": with}, &result)
	return result, err
}

// Answer is the reply to a request.
type Answer struct {
	Status  int
	Headers map[string]string
	Body    []byte
}

// Send passes on an agent's request, with IAM enforced.
func (e *Emulator) Send(r *http.Request, body []byte) (answer Answer, err error) {
	headers := map[string]string{"Host": Host}
	for name, values := range r.Header {
		// moto has a header that chooses the account.
		if !strings.HasPrefix(name, "X-Moto") && !strings.HasPrefix(name, "X-Localstack") {
			headers[name] = values[0]
		}
	}
	err = e.ask(order{"do": "request", "method": r.Method, "path": r.URL.RequestURI(), "headers": headers, "body": append([]byte{}, body...)}, &answer)
	return answer, err
}
