package kafkaheader

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
)

// A Truncate is the key of a truncate, which has a copy in each partition of its topic.
// No other record has that key, and its value is empty but not null, so compaction keeps it.
type Truncate struct {
	ID string
	// Partitions is how many the topic had.
	Partitions int
}

// TruncatePrefix starts the key of every truncate.
const TruncatePrefix = "reel-truncate/"

// Key returns "reel-truncate/ID/PARTITIONS".
func (t Truncate) Key() []byte { return fmt.Appendf(nil, TruncatePrefix+"%s/%d", t.ID, t.Partitions) }

var truncateForm = regexp.MustCompile(`^` + TruncatePrefix + `(\w{1,64})/(\d{1,9})$`)

// ParseTruncate reads a copy of a truncate that was found in the given partition.
func ParseTruncate(key, value []byte, partition int32) (Truncate, error) {
	if parts := truncateForm.FindSubmatch(key); parts != nil && len(value) == 0 {
		if partitions, _ := strconv.Atoi(string(parts[2])); int(partition) < partitions {
			return Truncate{string(parts[1]), partitions}, nil
		}
	}
	return Truncate{}, malformed(Op, errors.New("it says truncate, and the record's key and value are not those of one"))
}
