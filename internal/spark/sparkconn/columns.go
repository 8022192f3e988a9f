package sparkconn

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/spark/sparkconn/wire"
)

// columnTypes is by a type's name without its parameters. The rest are text.
var columnTypes = map[string]reel.ColumnType{
	"tinyint": reel.TypeInteger, "smallint": reel.TypeInteger, "int": reel.TypeInteger, "bigint": reel.TypeInteger,
	"float": reel.TypeFloat, "double": reel.TypeFloat, "decimal": reel.TypeDecimal,
	"boolean": reel.TypeBoolean, "binary": reel.TypeBytes,
	"date": reel.TypeDate, "timestamp": reel.TypeTimestampTZ, "timestamp_ntz": reel.TypeTimestamp,
	"array": reel.TypeJSON, "struct": reel.TypeJSON, "map": reel.TypeJSON, "variant": reel.TypeJSON,
	"geometry": reel.TypeJSON, "geography": reel.TypeJSON,
}

func describe(field *wire.Type_Field) reel.Column {
	t := stored(field.Type)
	return reel.Column{
		Name: field.Name, Type: cmp.Or(columnTypes[kindOf(t)], reel.TypeText), System: "spark", Native: spell(t),
		Precision: int(t.GetDecimal().GetPrecision()), Scale: int(t.GetDecimal().GetScale()),
	}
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
