package elastic

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/reel/reel/internal/format/jsonrow"
)

// Unless these options of a search are false, Elasticsearch passes over frozen
// indices (from 6.6 on), and leaves vectors out of _source (from 9.2 on).
const (
	withFrozen  = "ignore_throttled"
	withVectors = "exclude_vectors"
)

// An extra is an option that the servers which do not need it may refuse. Trying
// it takes no privilege, as asking for the version would.
type extra struct{ refusedAt atomic.Pointer[time.Time] }

// wanted is true again a minute after a refusal, as the server may have been upgraded.
func (e *extra) wanted() bool {
	at := e.refusedAt.Load()
	return at == nil || time.Since(*at) > time.Minute
}

// refused reports whether a search failed for the option, and remembers that.
func (e *extra) refused(err error, name string) bool {
	failure, ok := errors.AsType[*serverError](err)
	if ok = ok && failure.status == http.StatusBadRequest && strings.Contains(failure.cause.String(), name); ok {
		e.refusedAt.Store(new(time.Now()))
	}
	return ok
}

// inferences is the member that comes with the vectors, and has those that the server
// has made for semantic_text. A filter would remove it too, but spells numbers anew.
const inferences = "_inference_fields"

// withoutInferences returns a document as it was indexed.
func withoutInferences(source []byte) []byte {
	if !bytes.Contains(source, []byte(inferences)) {
		return source
	}
	var parser jsonrow.Parser
	fields, err := parser.Object(source)
	if err != nil {
		return source
	}
	var members [][]byte
	for _, f := range fields {
		if string(f.Name) != inferences {
			members = append(members, append(append(quote(string(f.Name)), ':'), f.Raw...))
		}
	}
	if len(members) == len(fields) {
		return source
	}
	return append(append([]byte{'{'}, bytes.Join(members, []byte{','})...), '}')
}
