package csvout

import "testing"

func TestCells(t *testing.T) {
	for value, want := range map[string]string{
		`-1.50`: `-1.50`, `"-1.50"`: `-1.50`, `"007"`: `007`, `true`: `true`, `null`: ``, `""`: `""`,
		`"=1+1"`: `"'=1+1"`, `"-1+1"`: `"'-1+1"`, `"+49 30"`: `"'+49 30"`, `"@x"`: `"'@x"`, `"\t=1"`: "\"'\t=1\"",
		`"a;=1"`: `"a;=1"`, `"a,\"b\"\né"`: "\"a,\"\"b\"\"\né\"", `{"a":[1]}`: `"{""a"":[1]}"`,
	} {
		var table Table
		if err := table.Include("id", "v", "id"); err != nil {
			t.Fatal(err)
		}
		if got, err := table.AppendRow(nil, []byte(`{"v":`+value+`,"id":1}`)); err != nil || string(got) != "1,"+want+"\n" {
			t.Errorf("%s gives %q, %v; want the cell %q", value, got, err, want)
		}
	}
}

func TestRefusedValueAddsNoColumn(t *testing.T) {
	var table Table
	for _, value := range [][]byte{nil, {}, []byte(`[1]`), []byte(`{"a":1,"a":2}`), []byte(`{"b":`)} {
		if table.Widen(value) == nil {
			t.Errorf("%q was taken", value)
		}
	}
	if err := table.Widen([]byte(`{"=c":null}`)); err != nil {
		t.Fatal(err)
	}
	got, err := table.AppendRow(table.AppendHeader(nil), []byte(`{}`))
	if want := "\"'=c\"\n\"\"\n"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
