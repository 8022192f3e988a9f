package sparkconn

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/sparkconn/wire"
)

// columnTypes is by a type's name without its parameters. The rest are text.
var columnTypes = map[string]reel.Column{
	"tinyint": {Type: reel.TypeInteger, Width: 8}, "smallint": {Type: reel.TypeInteger, Width: 16},
	"int": {Type: reel.TypeInteger, Width: 32}, "bigint": {Type: reel.TypeInteger},
	"float": {Type: reel.TypeFloat, Width: 32}, "double": {Type: reel.TypeFloat}, "decimal": {Type: reel.TypeDecimal},
	"boolean": {Type: reel.TypeBoolean}, "binary": {Type: reel.TypeBytes}, "date": {Type: reel.TypeDate}, "time": {Type: reel.TypeTime},
	"timestamp": {Type: reel.TypeTimestampTZ}, "timestamp_ntz": {Type: reel.TypeTimestamp},
	"array": {Type: reel.TypeArray}, "struct": {Type: reel.TypeRecord}, "map": {Type: reel.TypeJSON}, "variant": {Type: reel.TypeJSON},
	"geometry": {Type: reel.TypeJSON}, "geography": {Type: reel.TypeJSON},
}

// describe never sets NotNull, since Spark does not enforce what it says of nulls.
func describe(field *wire.Type_Field) reel.Column {
	c := columnOf(field.Type)
	c.Name, c.System, c.Native = field.Name, "spark", spell(field.Type)
	return c
}

func columnOf(t *wire.Type) reel.Column {
	t = stored(t)
	c := columnTypes[kindOf(t)]
	c.Type, c.Precision, c.Scale = cmp.Or(c.Type, reel.TypeText), int(t.GetDecimal().GetPrecision()), int(t.GetDecimal().GetScale())
	if c.Type == reel.TypeArray {
		c.Element = new(columnOf(t.GetArray().GetElement()))
	}
	for _, field := range t.GetStruct().GetFields() {
		member := columnOf(field.Type)
		member.Name = field.Name
		c.Fields = append(c.Fields, member)
	}
	return c
}

// stored sees through a user-defined type, as Spark does when it sends rows.
func stored(t *wire.Type) *wire.Type { return cmp.Or(t.GetCustom().GetStored(), t) }

// kindOf is empty for a type that is newer than this package.
func kindOf(t *wire.Type) string {
	message := t.ProtoReflect()
	if field := message.WhichOneof(message.Descriptor().Oneofs().Get(0)); field != nil {
		return string(field.Name())
	}
	return ""
}

// spell names, in Spark SQL, a type that holds all values of t.
func spell(t *wire.Type) string {
	t = stored(t)
	switch kind := kindOf(t); kind {
	case "decimal":
		return fmt.Sprintf("decimal(%d,%d)", t.GetDecimal().GetPrecision(), t.GetDecimal().GetScale())
	case "array":
		return "array<" + spell(t.GetArray().GetElement()) + ">"
	case "map":
		return "map<" + spell(t.GetMap().GetKey()) + "," + spell(t.GetMap().GetValue()) + ">"
	case "struct":
		var fields []string
		for _, field := range t.GetStruct().GetFields() {
			fields = append(fields, QuoteName(field.Name)+":"+spell(field.Type))
		}
		return "struct<" + strings.Join(fields, ",") + ">"
	case "char", "varchar":
		return "string"
	case "interval_year_to_month", "interval_day_to_second":
		return strings.ReplaceAll(kind, "_", " ")
	default:
		return kind
	}
}
