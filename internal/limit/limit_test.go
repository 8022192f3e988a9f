package limit

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func TestPageStatesTheLimits(t *testing.T) {
	page, err := os.ReadFile("../../docs/reference/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	sizes := map[string]int{
		"A record from": Record, "All that jq makes": Record, "A row of CSV": Record, "The cells of a SQL row": Piece, "A Kafka batch": Piece,
		"What the ledger keeps": KeptReject, "`step.bytes`": StepBytes, "A step that is read again": Reread, "What a transform adds": StepGrowth,
		"The values that jq holds": JQMemory, "A line that a command": CommandLine, "The file": PipelineFile, "Its values": PipelineValues,
	}
	figures := map[string]string{}
	for row, size := range sizes {
		figures[row] = Size(size)
	}
	for row, count := range map[string]int{"Levels": Depth, "Fields": Fields, "Headers": Fields, "Elements": Elements, "Its YAML tokens": PipelineTokens} {
		figures[row] = strconv.Itoa(count)
	}
	figures["The time that jq takes"] = strconv.Itoa(int(JQTime.Seconds())) + " s and 1 s for each MiB of the record"
	text := strings.ReplaceAll(string(page), ",", "")
	for row, figure := range figures {
		if !regexp.MustCompile(`(?m)^\| ` + row + `[^|]*\| (about )?` + figure + ` \|`).MatchString(text) {
			t.Errorf("the row %q does not say %s", row, figure)
		}
	}
	if !strings.Contains(text, "counts "+strconv.Itoa(PerOutput)+" bytes more") {
		t.Error("the page does not say what an output counts")
	}
}
