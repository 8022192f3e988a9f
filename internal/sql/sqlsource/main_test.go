package sqlsource_test

import (
	"flag"
	"log"
	"testing"
)

// These tests mostly wait for servers and clocks, so more run at once than there
// are processors. -parallel still has the last word.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "8"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}
