package kafkaconn

import "testing"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, o Options) *Client {
	t.Helper()
	c, err := Open(o)
	must(t, err)
	t.Cleanup(c.Close)
	return c
}
