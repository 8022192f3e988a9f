package cassandra

import (
	"context"
	"fmt"
	"slices"
	"strings"

	gocql "github.com/apache/cassandra-gocql-driver/v2"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
)

const (
	// mostPartitions bounds those of a query, as each poll asks each of them.
	mostPartitions = 1000
	// longestName is what every ledger can keep of a partition's name.
	longestName = 255
)

// risingTypes are those of cursors that can be followed.
var risingTypes = []string{"timestamp", "timeuuid", "tinyint", "smallint", "int", "bigint", "varint"}

// A store is the [keyset.Store] of one table.
type store struct {
	link    *link
	query   selection
	options keyset.Options
}

func (s *store) Open(ctx context.Context) (*keyset.Contents, error) {
	l, err := s.newLayout(ctx)
	if err != nil {
		return nil, err
	}
	if l.types, err = l.readTypes(ctx); err != nil {
		return nil, err
	}
	l.schema = l.newSchema()
	c := &keyset.Contents{
		Info: reel.SourceInfo{
			Identity: fmt.Sprintf("Cassandra table %s (id %s)", l.name, l.id),
			Start:    map[string]reel.Position{}, Schemas: []*reel.Schema{l.schema},
		},
		Partitions: map[string]keyset.Partition{},
		Late:       "clients choose clustering values, so set lag to longer than a write can take plus the difference between clocks",
		Selection:  fmt.Sprint(s.query.columns),
	}
	for _, key := range l.columns[:l.primaryKey] {
		c.Placing = append(c.Placing, key.name)
	}
	if level := s.link.consistency; level != gocql.All {
		c.Info.Warnings = []string{fmt.Sprintf("reading at %v can miss a row whose write was acknowledged at another level", level)}
		c.Proviso = fmt.Sprintf("writers use %v or more", level)
		if level == gocql.LocalQuorum {
			c.Proviso += " in the data center that is read"
		}
	}
	if len(s.query.where) == 0 {
		return c, l.openWholeTable(ctx, c)
	}
	return c, l.openPartitions(ctx, c)
}

func (l *layout) openWholeTable(ctx context.Context, c *keyset.Contents) error {
	local, err := l.link.all(ctx, statement{text: "SELECT partitioner FROM system.local"})
	if err != nil {
		return err
	}
	for _, row := range local { // the partitioner gives positions their order
		partitioner := string(row[0])
		c.Info.Identity += " by the tokens of " + partitioner[strings.LastIndexByte(partitioner, '.')+1:]
	}
	c.Info.Guarantee = "the table is read once, and a row that is written meanwhile may be missed"
	advice := ""
	if l.hasRisingCursor() {
		advice = fmt.Sprintf(", or follow partitions by %s: set lag, and a query whose WHERE fixes %s with = or IN",
			l.columns[l.partitionKey].name, l.names(0, l.partitionKey))
	}
	c.Info.Unfollowable = fmt.Errorf("table %s as a whole cannot be followed, as new rows fall anywhere among its tokens: "+
		"read it once with --until-empty%s", l.name, advice)
	c.Info.Start[l.query.tableName], c.Partitions[l.query.tableName] = "", &partition{layout: l, label: l.query.tableName}
	return nil
}

func (l *layout) hasRisingCursor() bool {
	return l.primaryKey > l.partitionKey && slices.Contains(risingTypes, l.columns[l.partitionKey].cql)
}

func (l *layout) openPartitions(ctx context.Context, c *keyset.Contents) error {
	if err := l.checkCursor(); err != nil {
		return err
	}
	keys, err := l.partitionKeys()
	if err != nil {
		return err
	}
	start, err := l.start()
	if err != nil {
		return err
	}
	c.Info.Identity += " by (" + l.names(l.partitionKey, l.primaryKey) + ")"
	if l.options.Descending {
		c.Info.Identity += ", descending"
	}
	if !l.hasRisingCursor() {
		c.Info.Guarantee = "a row that is written behind the cursor is missed"
		c.Info.Unfollowable = fmt.Errorf("table %s cannot be followed, as its clustering columns do not start with "+
			"a timestamp, a timeuuid or an integer: read it with --until-empty", l.name)
	}
	if len(l.options.Cursor) == 0 && l.hasRisingCursor() && len(l.columns) > l.primaryKey {
		c.Info.MissesUpdates = fmt.Errorf("the sink upserts, but the cursor is the clustering column %s, which an update does not move, so the sink would keep old rows: "+
			"read a view that is clustered by a column that each update raises, or set cursor to %[1]s if rows never change", l.columns[l.partitionKey].name)
	}
	hasStatics := slices.ContainsFunc(l.columns, func(c column) bool { return c.static })
	for _, key := range keys {
		p := &partition{layout: l, fixed: key, label: l.query.tableName + "/" + strings.Trim(string(l.spell(0, bound{values: key})), `"`)}
		if len(p.label) > longestName {
			return reel.Permanentf("query: the partition's name %.60s… is longer than the limit of %d bytes", p.label, longestName)
		}
		p.reversed = l.primaryKey > l.partitionKey && l.columns[l.partitionKey].descending != l.options.Descending
		c.Info.Start[p.label], c.Partitions[p.label] = start, p
		if hasStatics {
			first, err := l.first(ctx, p.whole(), "")
			if err != nil {
				return err
			} else if first != nil && !p.holds(first) {
				c.Info.Unreachable++
			}
		}
	}
	return nil
}

func (l *layout) checkCursor() error {
	for place, name := range l.options.Cursor {
		if i, err := l.find("cursor", name); err != nil {
			return err
		} else if i != l.partitionKey+place || i >= l.primaryKey {
			return reel.Permanentf("cursor: Cassandra orders a partition only by its clustering columns, which are (%s) in table %s: "+
				"name the first of them, or use a table or view that is clustered by %s", l.names(l.partitionKey, l.primaryKey), l.name, name)
		}
	}
	return nil
}

// partitionKeys returns every combination of the values that the query gives.
func (l *layout) partitionKeys() ([][]cell, error) {
	misfit := reel.Permanentf("query: WHERE must fix each column of the partition key (%s) once, and no other", l.names(0, l.partitionKey))
	if len(l.query.where) != l.partitionKey {
		return nil, misfit
	}
	keys := [][]cell{make([]cell, l.partitionKey)}
	for _, r := range l.query.where {
		i, err := l.find("query", r.column)
		if err != nil {
			return nil, err
		} else if i >= l.partitionKey || keys[0][i] != nil {
			return nil, misfit
		} else if len(keys)*len(r.values) > mostPartitions {
			return nil, reel.Permanentf("query: names more partitions than the limit of %d: split it between pipelines, or read the whole table", mostPartitions)
		}
		var combined [][]cell
		for _, text := range r.values {
			value, err := parseValue(l.types[i], text, l.options.Timezone)
			if err != nil {
				return nil, l.badValue("query", i, text, err)
			}
			for _, key := range keys {
				combined = append(combined, slices.Replace(slices.Clone(key), i, i+1, value))
			}
		}
		keys = combined
	}
	return keys, nil
}

func (l *layout) badValue(setting string, i int, text string, cause error) error {
	return reel.Permanentf("%s: %.60q is no value of column %s (%s): %w", setting, text, l.columns[i].name, l.columns[i].cql, cause)
}

// start returns the position at which a new pipeline begins in each partition.
func (l *layout) start() (reel.Position, error) {
	setting, texts := keyset.Beginning(l.options)
	if len(texts) == 0 {
		return "", nil
	} else if len(texts) > l.primaryKey-l.partitionKey {
		return "", reel.Permanentf("%s: has more values than there are clustering columns (%s)", setting, l.names(l.partitionKey, l.primaryKey))
	}
	b := bound{before: setting == "start"}
	for place, text := range texts {
		i := l.partitionKey + place
		value, err := parseValue(l.types[i], text, l.options.Timezone)
		if at, failure := parseTime(text, l.options.Timezone); err != nil && failure == nil && l.columns[i].cql == "timeuuid" {
			// A time stands for the first or last of its timeuuids, in the order of reading.
			falling := l.columns[i].descending != l.columns[l.partitionKey].descending != l.options.Descending
			if value, err = gocql.MaxTimeUUID(at).Bytes(), nil; b.before != falling {
				value = gocql.MinTimeUUID(at).Bytes()
			}
		}
		if err != nil {
			return "", l.badValue(setting, i, text, err)
		}
		b.values = append(b.values, value)
	}
	return l.spell(l.partitionKey, b), nil
}
