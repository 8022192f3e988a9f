package monitor

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/reel/reel/series"
)

// askTimeout is shorter than the time that a scrape is usually given.
const askTimeout = 4 * time.Second

var (
	seriesHealthy = prometheus.NewDesc("reel_series_healthy", "0 while the recorder cannot reach its topic, else 1.", nil, nil)
	seriesRead    = prometheus.NewDesc("reel_series_records_read_total", "Records that the recorder has taken from its feed.", nil, nil)
	seriesParked  = prometheus.NewDesc("reel_series_parked_records", "Records that wait for history to reach them.", nil, nil)
	seriesLast    = prometheus.NewDesc("reel_series_last_time_seconds", "The time of the topic's last record, since 1970.", nil, nil)
)

// A recorder is judged by what the broker says, so records that earlier runs parked count too.
type recorder struct {
	topic *series.Topic
	read  func() int64
}

// Recorder adds the process's one recorder, which has so far taken read() records.
func (m *Monitor) Recorder(topic *series.Topic, read func() int64) {
	r := recorder{topic, read}
	m.registry.MustRegister(r)
	m.checks = append(m.checks, func(ctx context.Context) (string, bool) {
		_, parked, err := r.ask(ctx)
		if err != nil {
			return "recorder: " + err.Error(), false
		}
		return fmt.Sprintf("recorder: running, with %d records parked", parked), true
	})
}

func (r recorder) ask(ctx context.Context) (last time.Time, parked int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	status, err := r.topic.Status(ctx)
	for _, span := range status.Spans {
		parked += span.Records
	}
	return status.Last, parked, err
}

func (recorder) Describe(out chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{seriesHealthy, seriesRead, seriesParked, seriesLast} {
		out <- d
	}
}

// Collect leaves out what it does not know, since a 0 would be taken for an answer.
func (r recorder) Collect(out chan<- prometheus.Metric) {
	last, parked, err := r.ask(context.Background())
	out <- prometheus.MustNewConstMetric(seriesHealthy, prometheus.GaugeValue, oneIf(err == nil))
	out <- prometheus.MustNewConstMetric(seriesRead, prometheus.CounterValue, float64(r.read()))
	if err != nil {
		return
	}
	out <- prometheus.MustNewConstMetric(seriesParked, prometheus.GaugeValue, float64(parked))
	if !last.IsZero() {
		out <- prometheus.MustNewConstMetric(seriesLast, prometheus.GaugeValue, float64(last.UnixMilli())/1000)
	}
}
