// Package limit defines how large reel's inputs may be. docs/reference/limits.md states
// each figure, and a test holds that page to them.
package limit

import (
	"fmt"
	"time"
)

// Sizes, in bytes.
const (
	// Record bounds a record's key, value and headers, a row of CSV or JSON Lines,
	// and all that a jq program makes of one record.
	Record = 64 << 20
	// CommandLine bounds a line that a command prints: a Record in base64 fits.
	CommandLine = Record * 3 / 2
	// Piece bounds what a source has to take whole before it can make records: a
	// Kafka batch once it is decompressed, or the cells of a SQL row.
	Piece = 2 * Record
	// KeptReject bounds what the ledger keeps of a reject's key, and of its value.
	// Its old row and headers get what room these leave. All fit in one statement of
	// MySQL's default size, even if every byte is escaped.
	KeptReject = 3 << 20

	// StepBytes bounds the setting step.bytes, so that a step can be read again.
	StepBytes = 512 << 20
	// Reread bounds a step that is read again.
	Reread = 2 * StepBytes
	// StepGrowth bounds what a transform may add to the size of a step.
	StepGrowth = 512 << 20
	// PerOutput is what each output of a transform counts besides its bytes: about
	// the memory of an empty record. So the bounds cover the outputs' number too.
	PerOutput = 128
	// JQMemory bounds the values that a jq program holds for one record.
	JQMemory = 512 << 20

	// PipelineFile bounds a pipeline file, and PipelineValues its values once
	// aliases and variables are expanded.
	PipelineFile   = 256 << 10
	PipelineValues = 1 << 20
)

// Counts.
const (
	// Depth bounds the nesting of JSON. It is that of package jsontext, which has no setting for it.
	Depth = 10_000
	// Fields bounds a row's fields or columns, and a Kafka record's headers. It is
	// the width of a spreadsheet.
	Fields = 16_384
	// Tables bounds the tables, topics or folders that one pipeline's records are routed to.
	Tables = 4096
	// Elements bounds a JSON array that is taken apart for an array column.
	Elements = 2_000_000
	// PipelineTokens bounds a pipeline file's YAML tokens, and so its nesting, on
	// which the parser spends quadratic memory.
	PipelineTokens = 5000
)

// WholeMarker is the most partitions whose positions stand in every marker. It is
// a variable so that a simulation with few partitions can go past it.
var WholeMarker = 16

// JQTime bounds the time of a jq program on one record, with a second more for each MiB of it.
const JQTime = 20 * time.Second

// Size spells one of the sizes above for a message.
func Size(bytes int) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d KiB", bytes>>10)
	}
	return fmt.Sprintf("%d MiB", bytes>>20)
}
