//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// A plan is a job whose inputs are not made yet.
type plan struct {
	name, title string
	shape       shape
	// ways returns the floor and then reel, if the job has a floor.
	ways func(context.Context, *dataset) ([]*way, error)
}

var peers = map[string][]peer{
	"postgres-kafka": {debeziumSource},
	"kafka-postgres": {debeziumSink, sparkSink},
	"table-table":    {dltCopy},
}

func plans(rows int) []plan {
	return append([]plan{
		{"postgres-kafka", "PostgreSQL → Kafka", usual(rows), postgresToKafka},
		{"kafka-postgres", "Kafka → PostgreSQL", usual(rows), kafkaToPostgres},
		{"upsert", "Kafka → PostgreSQL, upsert of new keys", usual(rows), upsertToPostgres},
		{"table-table", "PostgreSQL → PostgreSQL", usual(rows), tableToTable},
		{"mysql-kafka", "MySQL → Kafka", usual(rows), mysqlToKafka},
		{"kafka-mysql", "Kafka → MySQL", usual(rows), kafkaToMySQL},
		{"kafka-mysql-inserts", "Kafka → MySQL, local_infile off", usual(rows), insertsToMySQL},
		{"tables-postgres", "Kafka → 100 PostgreSQL tables", usual(rows), tablesOnPostgres},
		{"tables-mysql", "Kafka → 100 MySQL tables", usual(rows), tablesOnMySQL},
		{"kafka-file", "Kafka → file", usual(rows), kafkaToFiles},
		{"series-read", "series read", usual(rows), readSeries},
		{"jq-kafka", "PostgreSQL → jq → Kafka", usual(rows), jqToKafka},
		{"jq-file", "Kafka → jq → file", usual(rows), jqToFiles},
		{"small-steps", "100 records a step", usual(min(rows, 1000*smallStep)), smallSteps},
		{"memory-usual", "Memory", usual(rows), busyMemory},
		{"memory-long", "Memory, ten times the rows", usual(10 * rows), busyMemory},
		{"memory-wide", "Memory, 100 KB rows", shape{max(rows/200, 1000), 100_000, usualPartitions}, busyMemory},
		{"memory-partitions", "Memory, 200 partitions", shape{rows, 60, 200}, busyMemory},
		{"memory-idle", "Memory, idle", usual(100), idleMemory},
	}, storePlans(rows)...)
}

func jobNames() (names []string) {
	for _, p := range plans(1) {
		names = append(names, p.name)
	}
	return names
}

// chosenPlans returns those that -jobs names, in its order.
func chosenPlans(o options) (chosen []plan, _ error) {
	for pattern := range strings.SplitSeq(o.jobs, ",") {
		matches := slices.DeleteFunc(plans(o.rows), func(p plan) bool {
			matched, _ := path.Match(pattern, p.name) // a bad pattern matches nothing
			return !matched
		})
		if len(matches) == 0 {
			return nil, fmt.Errorf("no job is called %q: choose from %s", pattern, strings.Join(jobNames(), ", "))
		}
		chosen = append(chosen, matches...)
	}
	return chosen, nil
}

func (p plan) run(ctx context.Context, w *workload, o options) (job, error) {
	j := job{title: p.title, rows: p.shape.rows}
	d, err := w.dataset(ctx, p.shape)
	if err != nil {
		return j, err
	}
	if j.ways, err = p.ways(ctx, d); err != nil {
		return j, err
	}
	for _, newPeer := range peers[p.name] {
		if !o.peers {
			break
		}
		peer, err := newPeer(ctx, d)
		if err != nil {
			return j, err
		}
		compare(j.ways[1], peer)
		j.ways = append(j.ways, peer)
	}
	return j, w.measure(ctx, j, o)
}

// benchCopy reports the jobs that ended well even if another fails, since a whole run is long.
func benchCopy(ctx context.Context, w *workload, o options) error {
	chosen, err := chosenPlans(o)
	if err != nil {
		return err
	}
	var jobs []job
	var failures []error
	for _, p := range chosen {
		j, err := p.run(ctx, w, o)
		if err == nil {
			jobs = append(jobs, j)
		} else if failures = append(failures, fmt.Errorf("%s: %w", p.name, err)); ctx.Err() != nil {
			break
		}
	}
	return errors.Join(append(failures, report(jobs, w.describe(context.WithoutCancel(ctx), o.peers), o))...)
}
