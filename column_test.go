package reel_test

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/reel/reel"
)

func TestColumnTypesReadAsTheyAreSpelled(t *testing.T) {
	for typeName, want := range map[string]reel.Column{
		"integer": {Type: reel.TypeInteger}, "integer(24)": {Type: reel.TypeInteger, Width: 24}, "float(32)": {Type: reel.TypeFloat, Width: 32},
		"decimal(12,2)": {Type: reel.TypeDecimal, Precision: 12, Scale: 2}, "text(160)": {Type: reel.TypeText, Width: 160},
		"time(0)": {Type: reel.TypeTime, Resolution: time.Second}, "timestamptz(9)": {Type: reel.TypeTimestampTZ, Resolution: time.Nanosecond},
		"array(array(uuid))": {Type: reel.TypeArray, Element: &reel.Column{Type: reel.TypeArray, Element: &reel.Column{Type: reel.TypeUUID}}},
	} {
		var columns reel.Columns
		err := columns.Set("c", " "+strings.ToUpper(strings.ReplaceAll(typeName, ",", " , ")))
		if want.Name = "c"; err != nil || !reflect.DeepEqual(columns, reel.Columns{want}) || want.TypeName() != typeName {
			t.Errorf("%s is %+v, spelled %s: %v", typeName, columns, want.TypeName(), err)
		}
	}
}

func TestSecondPlaces(t *testing.T) {
	for places := range 10 {
		var c reel.Column
		if c.SetSecondPlaces(places); c.SecondPlaces() != places || (c.Resolution == 0) != (places == 6) {
			t.Errorf("%d places are a resolution of %v, which has %d", places, c.Resolution, c.SecondPlaces())
		}
	}
}

func TestABadColumnTypeSaysWhatWouldDo(t *testing.T) {
	for typeName, words := range map[string]string{
		"varchar(10)": "the types are integer(bits), decimal(digits,places)", "": "the types are", "array(int)": `"int" is no type`, "text(": "the types are",
		"integer(7)": "8, 16, 24, 32 or 64 bits", "float(16)": "32 or 64 bits", "text(0)": "a length above 0", "text(1,2)": "a length above 0",
		"decimal(2,3)": "no more places than digits", "decimal(1001)": "1 to 1000 digits", "time(10)": "0 to 9 places", "date(1)": "no size",
		strings.Repeat("array(", 1000) + "text" + strings.Repeat(")", 1000): "the types are",
	} {
		var columns reel.Columns
		if err := columns.Set("c", typeName); err == nil || !strings.Contains(err.Error(), words) || len(columns) > 0 {
			t.Errorf("%.40q gives %v and %v, want an error with %q", typeName, columns, err, words)
		}
	}
}

func TestColumnsByNameAndKey(t *testing.T) {
	columns := reel.Columns{{Name: "b", Key: 2}, {Name: "note"}, {Name: "a", Key: 1}}
	if key := columns.Key(); len(key) != 2 || key[0].Name != "a" || key[1].Name != "b" || columns[0].Name != "b" {
		t.Errorf("the key of %v is %v", columns, key)
	}
	if columns.Find("note") != &columns[1] || columns.Find("Note") != nil {
		t.Error("Find does not go by the exact name")
	}
	if err := columns.Set("note", "text"); err == nil || !strings.Contains(err.Error(), "twice") {
		t.Errorf("a second column of one name gives %v", err)
	}
}
