//go:build unix

package main

import (
	"context"
	"os"
	"os/exec"
)

func (d *dataset) psql(ctx context.Context, statement string) *exec.Cmd {
	cmd := command(ctx, "psql", "-X", "-d", d.postgres.url, "-c", statement)
	cmd.Env = append(os.Environ(), "PGTZ=UTC", "PGDATESTYLE=ISO") // as asText reads times
	return cmd
}

func (d *dataset) dump(ctx context.Context, table string) *exec.Cmd {
	return d.psql(ctx, "COPY "+table+" TO STDOUT")
}

// export returns the name of a new file with the result of a query, as COPY writes it.
func (d *dataset) export(ctx context.Context, query string) (string, error) {
	file := d.newPath()
	_, err := output(d.psql(ctx, `\copy (`+query+") TO '"+file+"'"))
	return file, err
}

func (d *dataset) fromPostgres(context.Context) (end, error) {
	source := d.postgres.table("events")
	source["lag"] = "0s" // the benchmark sets the ids, and one job follows them
	return end{settings: source}, nil
}

// toPostgres makes the table copied anew. No run meets a vacuum, or a checkpoint that another brought near.
func (d *dataset) toPostgres(ctx context.Context) (end, error) {
	check := func(ctx context.Context) error { return d.want.checkRows(d.dump(ctx, "copied")) }
	return end{d.postgres.table("copied"), check}, d.postgres.run(ctx, "DROP TABLE IF EXISTS copied, reel_commits",
		"CREATE TABLE copied ("+postgresColumns+") WITH (autovacuum_enabled = false)", "CHECKPOINT")
}

func postgresToKafka(_ context.Context, d *dataset) ([]*way, error) {
	floor := d.printingWay("COPY TO STDOUT", asText, func(ctx context.Context) *exec.Cmd { return d.dump(ctx, "events") })
	return []*way{floor, d.reelWay(d.fromPostgres, d.toKafka(d.want), nil).within(1.6, floor)}, nil
}

func (d *dataset) copyFrom(ctx context.Context) (*way, error) {
	file, err := d.export(ctx, "TABLE events")
	return clientWay("COPY FROM", d.toPostgres, func(ctx context.Context) *exec.Cmd {
		return d.psql(ctx, `\copy copied FROM '`+file+"'")
	}), err
}

func kafkaToPostgres(ctx context.Context, d *dataset) ([]*way, error) {
	floor, err := d.copyFrom(ctx)
	return []*way{floor, d.reelWay(d.fromKafka, d.toPostgres, nil).within(1.3, floor)}, err
}

func upsertToPostgres(ctx context.Context, d *dataset) ([]*way, error) {
	floor, err := d.copyFrom(ctx)
	upserted := func(ctx context.Context) (end, error) {
		table, err := d.toPostgres(ctx)
		table.settings["mode"] = "upsert"
		return table, err
	}
	return []*way{floor, d.reelWay(d.fromKafka, upserted, nil).within(2.5, floor)}, err
}

func tableToTable(_ context.Context, d *dataset) ([]*way, error) {
	floor := clientWay("COPY piped into COPY", d.toPostgres, func(ctx context.Context) *exec.Cmd {
		return command(ctx, "sh", "-c", `psql -X -d "$0" -c 'COPY events TO STDOUT' | psql -X -d "$0" -c 'COPY copied FROM STDIN'`, d.postgres.url)
	})
	reel := d.reelWay(d.fromPostgres, d.toPostgres, nil)
	reel.base = floor
	return []*way{floor, reel}, nil
}
