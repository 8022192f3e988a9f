package serve

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"github.com/reel/reel/internal/format/address"
)

// HealthPath answers without the token too, since probes seldom have one.
const HealthPath = "/healthz"

const longestBody = 64 << 10

type strangerKey struct{}

// FromStranger reports whether a request lacks the token, and so may be told no details.
func FromStranger(r *http.Request) bool { return r.Context().Value(strangerKey{}) != nil }

// guard keeps other sites that are open in the user's browser away from routes,
// and other people if there is a token.
//
// Without a token, Host must name loopback: else a site could point its own name
// at 127.0.0.1 and be of the same origin. With one, any name will do, as a browser
// gives the token only to the name that it was typed for.
func guard(routes http.Handler, token string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, longestBody)
		switch {
		case token == "" && !address.IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			http.Error(w, "reel answers only to localhost and loopback addresses: to use another name, set "+TokenVariable, http.StatusForbidden)
		case !sameOrigin(r):
			http.Error(w, "reel answers only to its own page: a proxy must pass the Host header on", http.StatusForbidden)
		case token == "" || hasToken(r, token):
			routes.ServeHTTP(w, r)
		case r.URL.Path == HealthPath:
			routes.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), strangerKey{}, true)))
		default:
			header.Set("WWW-Authenticate", `Basic realm="reel", charset="UTF-8"`)
			http.Error(w, "give "+TokenVariable+" as a bearer token, or as the password of any user", http.StatusUnauthorized)
		}
	})
}

// sameOrigin is true of a request that no browser made for another site. Browsers
// name the origin of each request that can change something or whose answer a script can read.
func sameOrigin(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	from, err := url.Parse(origin)
	return origin == "" || err == nil && from.Host != "" && strings.EqualFold(from.Host, r.Host)
}

func hasToken(r *http.Request, token string) bool {
	_, given, basic := r.BasicAuth()
	if scheme, rest, _ := strings.Cut(r.Header.Get("Authorization"), " "); !basic && strings.EqualFold(scheme, "Bearer") {
		given = rest
	}
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(token))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}
