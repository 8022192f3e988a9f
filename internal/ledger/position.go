package ledger

import (
	"context"
	"database/sql"
	"maps"
	"slices"
	"strconv"
)

// A Position is the JSON text of a place in a partition, or empty for an open end.
// Only the source orders positions; the ledger tests them for equality.
type Position string

// Positions has one for each of some partitions.
type Positions map[string]Position

// Offset returns the position n.
func Offset(n int64) Position { return Position(strconv.FormatInt(n, 10)) }

// Int returns the position as an integer, if it is one.
func (p Position) Int() (int64, bool) {
	n, err := strconv.ParseInt(string(p), 10, 64)
	return n, err == nil && Offset(n) == p
}

// A Range is a row of reel_ranges: what one step did in one partition.
type Range struct {
	Partition   string
	From, Until Position
	Count       int64
	// Witness describes the source up to Until.
	Witness string
}

// StandingAt returns an empty range at each position, in the order of the names.
func StandingAt(positions Positions) []Range { return Moves(positions, nil) }

// Moves returns a range for each partition of from; one that is not in to stays.
func Moves(from, to Positions) (ranges []Range) {
	for _, name := range slices.Sorted(maps.Keys(from)) {
		until, moves := to[name]
		if !moves {
			until = from[name]
		}
		ranges = append(ranges, Range{Partition: name, From: from[name], Until: until})
	}
	return ranges
}

// Untils returns where the ranges end.
func Untils(ranges []Range) Positions {
	positions := make(Positions, len(ranges))
	for _, r := range ranges {
		positions[r.Partition] = r.Until
	}
	return positions
}

func partitionsOf(ranges []Range) []string {
	names := make([]string, len(ranges))
	for i, r := range ranges {
		names[i] = r.Partition
	}
	return names
}

// storedPosition is a position in its two columns, of which at most one is set.
type storedPosition struct {
	integer sql.NullInt64
	text    sql.NullString
}

func storePosition(p Position) storedPosition {
	if n, ok := p.Int(); ok {
		return storedPosition{integer: sql.NullInt64{Int64: n, Valid: true}}
	}
	return storedPosition{text: sql.NullString{String: string(p), Valid: p != ""}}
}

func (s storedPosition) position() Position {
	if s.integer.Valid {
		return Offset(s.integer.Int64)
	}
	return Position(s.text.String)
}

// A Partition is a row of reel_positions.
type Partition struct {
	Position Position
	Witness  string
	// Epoch is the only claim that may add a step for the partition.
	Epoch int64
	Owner string
}

// Partitions returns all of the pipeline's partitions.
func (c *Client) Partitions(ctx context.Context) (map[string]Partition, error) {
	return view(ctx, c, func(tx *Tx) (map[string]Partition, error) { return tx.partitions() })
}

// partitions returns the named partitions or, without names, all of them.
func (tx *Tx) partitions(names ...string) (map[string]Partition, error) {
	all := map[string]Partition{}
	var name string
	var at storedPosition
	var p Partition
	among, args := amongPartitions(names)
	err := tx.Each(`SELECT partition_name, position_int, position_json, COALESCE(witness, ''), epoch, owner
		FROM reel_positions WHERE pipeline = @pipeline`+among, args,
		list(&name, &at.integer, &at.text, &p.Witness, &p.Epoch, &p.Owner), func() {
			p.Position = at.position()
			all[name] = p
		})
	return all, err
}

// amongPartitions returns the condition that picks the named partitions, or none without names.
func amongPartitions(names []string) (condition string, args []any) {
	if len(names) == 0 {
		return "", nil
	}
	for _, name := range names {
		args = append(args, name)
	}
	return " AND partition_name IN (" + Placeholders(len(names)) + ")", args
}

// Positions returns where each partition stands.
func (tx *Tx) Positions() (Positions, error) {
	all, err := tx.partitions()
	return PositionsOf(all), err
}

// PositionsOf returns where the partitions stand.
func PositionsOf(partitions map[string]Partition) Positions {
	positions := make(Positions, len(partitions))
	for name, p := range partitions {
		positions[name] = p.Position
	}
	return positions
}

// addPartitions puts partitions into the start step, so that each has a
// position at every step that can be gone back to.
func (tx *Tx) addPartitions(positions Positions) error {
	var rows [][]any
	for _, r := range StandingAt(positions) {
		at := storePosition(r.Until)
		rows = append(rows, list(r.Partition, at.integer, at.text, tx.Entry.LastEpoch, ""))
	}
	if err := tx.Insert("reel_positions", "partition_name, position_int, position_json, epoch, owner", rows); err != nil {
		return err
	}
	return tx.insertRanges(tx.Entry.StartStep, StandingAt(positions))
}

// SetWitness stores a witness with a partition's position. It does nothing if the
// partition has moved, or has got a witness meanwhile.
func (c *Client) SetWitness(ctx context.Context, name string, at Position, witness string) error {
	return c.update(ctx, func(tx *Tx) error {
		known, err := tx.partitions(name)
		if err != nil || known[name].Position != at || known[name].Witness != "" {
			return err
		}
		return tx.Exec("UPDATE reel_positions SET witness = ? WHERE pipeline = @pipeline AND partition_name = ?", witness, name)
	})
}
