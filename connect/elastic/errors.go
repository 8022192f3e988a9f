package elastic

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
)

var errSilent = errors.New("the server has sent nothing")

// unreached explains a request that got no reply.
func (c *client) unreached(err error) error {
	alert, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return reel.Permanentf("%s: %w: name the authority that signed the certificate in tls.ca, and use a host name that it lists", c.base, err)
	case errors.As(err, new(tls.RecordHeaderError)):
		return reel.Permanentf("%s does not speak TLS: remove the setting tls, or check the port", c.base)
	case alert != nil && alert.Op == "remote error" && strings.Contains(alert.Error(), "certificate"): // crypto/tls exports no type for alerts
		return reel.Permanentf("%s: %w: set tls.cert and tls.key to a certificate that the server accepts", c.base, err)
	case errors.Is(err, io.EOF) && strings.HasPrefix(c.base, "http:"):
		return fmt.Errorf("%s hung up without a reply: if it expects HTTPS, set tls", c.base)
	case errors.Is(err, errSilent), os.IsTimeout(err):
		return fmt.Errorf("%s: %w", c.base, err)
	}
	return reel.Unknown(fmt.Errorf("%s: %w", c.base, err))
}

// unreadable makes a reply that is not the expected JSON permanent, unless it was cut short.
func unreadable(err error) error {
	if !errors.Is(err, io.ErrUnexpectedEOF) && (errors.As(err, new(*jsontext.SyntacticError)) || errors.As(err, new(*json.SemanticError))) {
		return reel.Permanentf("the reply is not the JSON of Elasticsearch or OpenSearch: check the URL, and that no document has comments in its source (%w)", err)
	}
	return err
}

// A cause is an exception, as the server tells it.
type cause struct {
	Type   string  `json:"type"`
	Reason string  `json:"reason"`
	Index  string  `json:"index"`
	Roots  []cause `json:"root_cause"`
	Below  *cause  `json:"caused_by"`
}

func (c *cause) String() string {
	switch {
	case len(c.Roots) > 0:
		return c.Roots[0].String()
	case c.Below != nil:
		return c.Reason + ": " + c.Below.String()
	}
	return fmt.Sprintf("%.500s (%s)", cmp.Or(c.Reason, "no reason given"), c.Type)
}

// has reports whether the exception, or one behind it, is of a type.
func (c *cause) has(kind string) bool {
	return c.Type == kind || c.Below != nil && c.Below.has(kind) ||
		slices.ContainsFunc(c.Roots, func(root cause) bool { return root.has(kind) })
}

// A serverError is a reply with a status other than 200.
type serverError struct {
	status int
	cause  cause
	// throttled is true if the server asks for fewer requests.
	throttled bool
}

// denies reports whether the user lacks a privilege.
func (e *serverError) denies() bool {
	return e.status == http.StatusForbidden && !e.throttled && e.cause.Type != "cluster_block_exception"
}

// passing matches the exceptions of a cluster whose nodes or shards come and go, or are overloaded.
var passing = regexp.MustCompile(`node_(closed|disconnected|not_connected)|(connect|receive_timeout|send_request)_transport|no_shard_available|` +
	`unavailable_shards|shard_not_found|illegal_index_shard_state|search_context_missing|already_closed|task_cancelled|circuit_breaking|rejected_execution|timeout`)

func (e *serverError) Error() string {
	text := fmt.Sprintf("the server answered %d %s", e.status, http.StatusText(e.status))
	if e.throttled && e.status == http.StatusForbidden {
		return text + ": it throttles requests"
	} else if e.cause.Type == "" || e.status == http.StatusUnauthorized { // whose reason may quote the credentials
		return text
	}
	return text + ": " + e.cause.String()
}

func failureOf(response *http.Response) error {
	var reply struct {
		Error cause `json:"error"`
	}
	body, _ := io.ReadAll(io.LimitReader(response.Body, 4<<20))
	_ = json.Unmarshal(body, &reply) // a proxy's page tells little more than its status
	e := &serverError{status: response.StatusCode, cause: reply.Error}
	// Amazon's service answers "403 Request throttled due to too many requests" itself, and not as OpenSearch would.
	e.throttled = e.status == http.StatusTooManyRequests ||
		e.status == http.StatusForbidden && e.cause.Type == "" && strings.Contains(strings.ToLower(response.Status+string(body)), "throttl")
	switch {
	case e.status == http.StatusUnauthorized:
		return reel.Permanentf("%w: check the user and password in the URL, or api_key", e)
	case e.denies():
		return reel.Permanentf("%w: grant the privileges read and view_index_metadata on the index", e)
	case e.status == http.StatusInternalServerError && e.cause.Type != "" && !passing.Match(body), e.status == http.StatusNotImplemented:
		return reel.Unknown(e)
	case e.status >= 500, e.throttled, e.status == http.StatusRequestTimeout, e.status == http.StatusConflict:
		return e
	case e.cause.Type == "":
		return reel.Permanentf("%w, and not as Elasticsearch or OpenSearch would: check the URL and the setting tls", e)
	case e.status == http.StatusNotFound, e.status == http.StatusForbidden: // a shard has moved, or an index is blocked or gone: see index.explain
		return reel.Unknown(e)
	}
	return reel.Permanent(e)
}

// windowRefusal reads the text, as the type is the general illegal_argument_exception.
var windowRefusal = regexp.MustCompile(`Result window is too large.*?\[(\d+)\]`)

// windowOf returns the max_result_window that a search was refused for, or 0.
func windowOf(err error) (window int) {
	if e, ok := errors.AsType[*serverError](err); ok {
		if found := windowRefusal.FindStringSubmatch(e.cause.String()); found != nil {
			window, _ = strconv.Atoi(found[1])
		}
	}
	return window
}

// overloads reports whether the server lacked the memory for a reply.
func overloads(err error) bool {
	e, ok := errors.AsType[*serverError](err)
	return ok && e.cause.has("circuit_breaking_exception")
}

// coverage is how a reply tells which part of the data it speaks for.
type coverage struct {
	TimedOut bool `json:"timed_out"`
	Shards   *struct {
		Total      int `json:"total"`
		Successful int `json:"successful"` // with those that were skipped, as they cannot match
		Failed     int `json:"failed"`
		Failures   []struct {
			Reason cause `json:"reason"`
		} `json:"failures"`
	} `json:"_shards"`
	Clusters struct {
		Total      int `json:"total"`
		Successful int `json:"successful"`
	} `json:"_clusters"`
}

func (c *coverage) check() error {
	const partial = "the reply is partial: "
	switch shards := c.Shards; {
	case shards == nil:
		return reel.Permanentf("the reply is not that of a search: check the URL")
	case c.TimedOut:
		return errors.New(partial + "the search timed out on the server")
	case len(shards.Failures) > 0:
		return errors.New(partial + "a shard failed: " + shards.Failures[0].Reason.String())
	case shards.Failed > 0 || shards.Successful < shards.Total:
		return fmt.Errorf(partial+"%d of %d shards answered", shards.Successful, shards.Total)
	case c.Clusters.Successful < c.Clusters.Total:
		return fmt.Errorf(partial+"%d of %d clusters answered", c.Clusters.Successful, c.Clusters.Total)
	}
	return nil
}
