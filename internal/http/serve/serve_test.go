package serve

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const secret = "0123456789abcdef"

func TestAddresses(t *testing.T) {
	for _, c := range []struct{ text, token, want string }{
		{"8080", "", "127.0.0.1:8080"},
		{":8080", "", "127.0.0.1:8080"},
		{"localhost:0", "", "localhost:0"},
		{"[::1]:80", "", "[::1]:80"},
		{"0.0.0.0:80", secret + "\n", "0.0.0.0:80"},
		{"0.0.0.0:80", "", "not a loopback address"},
		{"[::]:80", " ", "not a loopback address"},
		{"db.example:80", "", TokenVariable},
		{"0.0.0.0:80", "short", "at least 16"},
		{"localhost", "", "HOST:PORT"},
		{"http://localhost:80", "", "HOST:PORT"},
		{"70000", "", "HOST:PORT"},
	} {
		at, err := ParseAddress(c.text, c.token)
		if got := fmt.Sprint(at.hostPort, " ", err); !strings.Contains(got, c.want) {
			t.Errorf("%q with the token %q gives %s, want %s", c.text, c.token, got, c.want)
		}
	}
}

func TestWhoIsAnswered(t *testing.T) {
	routes := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "stranger ", FromStranger(r)) })
	for _, c := range []struct{ token, url, header, want string }{
		{"", "http://localhost:1/", "", "200 stranger false"},
		{"", "http://[::1]:1/", "", "200"},
		{"", "http://127.0.0.1:1/", "Origin: http://127.0.0.1:1", "200"},
		{"", "http://site.example:1/", "", "403"},
		{"", "http://localhost.site.example/healthz", "", "403"},
		{"", "http://localhost:1/", "Origin: http://localhost:2", "403"},
		{"", "http://localhost:1/", "Origin: null", "403"},
		{secret, "http://localhost:1/metrics", "", "401"},
		{secret, "http://reel.example/", "Authorization: Bearer " + secret + "0", "401"},
		{secret, "http://reel.example/", "Authorization: Bearer " + secret, "200 stranger false"},
		{secret, "http://reel.example/", "Authorization: Basic bWU6MDEyMzQ1Njc4OWFiY2RlZg==", "200 stranger false"},
		{secret, "http://reel.example/healthz", "", "200 stranger true"},
		{secret, "http://reel.example/healthz", "Origin: http://site.example", "403"},
	} {
		request, reply := httptest.NewRequest(http.MethodGet, c.url, nil), httptest.NewRecorder()
		if name, value, ok := strings.Cut(c.header, ": "); ok {
			request.Header.Set(name, value)
		}
		guard(routes, c.token).ServeHTTP(reply, request)
		if got := fmt.Sprint(reply.Code, " ", reply.Body); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v gives %s", c, got)
		}
	}
}

func TestAPortInUseIsNamed(t *testing.T) {
	log := slog.New(slog.NewTextHandler(io.Discard, nil))
	first, stop, err := Start(Address{hostPort: "127.0.0.1:0"}, http.NotFoundHandler(), log)
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	taken := strings.TrimPrefix(first, "http://")
	if _, _, err := Start(Address{hostPort: taken}, http.NotFoundHandler(), log); err == nil || !strings.Contains(err.Error(), taken) {
		t.Fatalf("a second server at %s: %v", taken, err)
	}
}
