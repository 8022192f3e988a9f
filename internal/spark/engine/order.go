package engine

import (
	"context"
	"regexp"
	"strings"

	"github.com/reel/reel/internal/spark/sparkconn"
)

// ordered reports whether the SQL over these records gives its rows in an order that
// can be relied on. It asks for Spark's plan, since the text does not tell: an ORDER BY
// may be a window's or in a comment, and a join may have no JOIN.
func (e *Engine) ordered(ctx context.Context, records source) (bool, error) {
	var plans []byte
	err := e.Spark.Query(ctx, records.bind("EXPLAIN EXTENDED "+e.SQL), func(row *sparkconn.Row) (err error) {
		plans, err = row.AppendText(plans, 0)
		return err
	})
	_, plan, _ := strings.Cut(string(plans), "\n== Optimized Logical Plan ==\n")
	return keepsOrder(plan), err
}

// operator matches a plan's root, and then each operator's last input.
var operator = regexp.MustCompile(`(?m)(?:\A|^ *\+- )(\w+)(.*)`)

// keepsOrder reports whether a logical plan takes its rows one by one from a sort of
// them all, or from Kafka's partitions. Any operator that it does not know may shuffle them.
func keepsOrder(plan string) bool {
	for _, match := range operator.FindAllStringSubmatch(plan, -1) {
		switch name, arguments := match[1], match[2]; name {
		case "Project", "Filter", "Generate", "GlobalLimit", "LocalLimit", "Offset", "WithCTE":
		case "Sort":
			return strings.HasSuffix(arguments, "], true") // SORT BY, which sorts each task's rows, has false
		default:
			return name == "RelationV2" && strings.HasSuffix(arguments, "] KafkaTable")
		}
	}
	return false
}
