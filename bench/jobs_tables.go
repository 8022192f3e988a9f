//go:build unix

package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
)

const manyTables = 100

// A tableServer is a database for the events, in one table or many.
type tableServer struct {
	database
	// definition follows a table's name in its DDL, and settle, if set, follows all DDL.
	definition, settle string
	// dump prints a query's rows.
	dump func(ctx context.Context, query string) *exec.Cmd
}

func tablesOnPostgres(ctx context.Context, d *dataset) ([]*way, error) {
	dump := func(ctx context.Context, query string) *exec.Cmd { return d.dump(ctx, "("+query+")") }
	return d.oneAndManyTables(ctx, tableServer{d.postgres, "(" + postgresColumns + ") WITH (autovacuum_enabled = false)", "CHECKPOINT", dump})
}

func tablesOnMySQL(ctx context.Context, d *dataset) ([]*way, error) {
	db, err := d.newDatabase(ctx, mysqlServer)
	if err != nil {
		return nil, err
	}
	return d.oneAndManyTables(ctx, tableServer{db, "(" + mysqlColumns + ")", "", mysqlCopy{d, db}.query})
}

// oneAndManyTables has both ways read one topic, whose records take turns among the
// tables. So neither runs a transform, which would hide what the sink costs.
func (d *dataset) oneAndManyTables(ctx context.Context, server tableServer) ([]*way, error) {
	topic, err := d.newTopic(ctx, d.partitions)
	if err != nil {
		return nil, err
	}
	routed := settings{"url": d.topicURL(topic)}
	toTopic := func(context.Context) (end, error) {
		return end{routed, func(ctx context.Context) error { return d.checkTopic(ctx, topic, d.want) }}, nil
	}
	naming := settings{"transform": settings{"record": fmt.Sprintf(`.table = (.value.id %% %d | tostring)`, manyTables)}}
	if _, err := d.sample(ctx, d.reelWay(d.fromPostgres, toTopic, naming)); err != nil {
		return nil, err
	}
	var names []string
	for i := range manyTables {
		names = append(names, fmt.Sprint("routed_", i))
	}
	one := d.reelWay(existing(routed), server.toTables(d.want, "routed", "routed"), nil).named("reel, one table")
	return []*way{one, d.reelWay(existing(routed), server.toTables(d.want, "routed_{table}", names...), nil).within(1.5, one)}, nil
}

// toTables makes anew the tables that a pattern gives.
func (s tableServer) toTables(want digest, pattern string, names ...string) place {
	statements := []string{"DROP TABLE IF EXISTS reel_commits, " + strings.Join(names, ", ")}
	for _, name := range names {
		statements = append(statements, "CREATE TABLE "+name+" "+s.definition)
	}
	if s.settle != "" {
		statements = append(statements, s.settle)
	}
	check := func(ctx context.Context) error {
		return want.checkRows(s.dump(ctx, "SELECT * FROM "+strings.Join(names, " UNION ALL SELECT * FROM ")))
	}
	return func(ctx context.Context) (end, error) {
		return end{s.table(pattern), check}, s.run(ctx, statements...)
	}
}
