// Package monitor answers /healthz and /metrics for what runs in this process.
package monitor

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/reel/reel/internal/http/serve"
)

// A Monitor is given all that it watches before its routes are served.
type Monitor struct {
	registry *prometheus.Registry
	checks   []check
}

// A check says in a line how one pipeline or recorder is doing.
type check func(context.Context) (line string, healthy bool)

// New returns a monitor that has only the metrics of the process.
func New() *Monitor {
	m := &Monitor{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Routes returns a mux that has the two routes.
func (m *Monitor) Routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+serve.HealthPath, m.health)
	mux.Handle("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{}))
	return mux
}

func (m *Monitor) health(w http.ResponseWriter, r *http.Request) {
	status, verdict, lines := http.StatusOK, "ok", []string{}
	for _, c := range m.checks {
		line, healthy := c(r.Context())
		if !healthy {
			status, verdict = http.StatusServiceUnavailable, "failing"
		}
		if !serve.FromStranger(r) {
			lines = append(lines, strings.Join(strings.Fields(line), " ")+"\n")
		}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	fmt.Fprint(w, verdict, "\n", strings.Join(lines, ""))
}

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}
