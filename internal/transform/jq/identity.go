package jq

import (
	"encoding/json"
	"reflect"
	"unsafe"
)

// gojq copies what it changes and nothing else. So where a value lies in memory tells
// whether it is an input's, and which.

// same reports whether a is the very value b, or if they are blank, an equal one.
func same(a, b any) bool {
	switch a := a.(type) {
	case string:
		b, ok := b.(string)
		return ok && sameString(a, b)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && sameString(string(a), string(b))
	case []any:
		b, ok := b.([]any)
		return ok && len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0])
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && reflect.ValueOf(a).UnsafePointer() == reflect.ValueOf(b).UnsafePointer()
	case nil, bool:
		return a == b
	}
	return false // a number that was computed
}

// sameBox reports whether two interfaces have the same two words, as most copies do. It
// is a quick way to know that they are the [same].
func sameBox(a, b *any) bool {
	return *(*[2]unsafe.Pointer)(unsafe.Pointer(a)) == *(*[2]unsafe.Pointer)(unsafe.Pointer(b))
}

func sameString(a, b string) bool {
	return len(a) == len(b) && (a == "" || unsafe.StringData(a) == unsafe.StringData(b))
}

// sameText reports whether a is the very value b, or what tostring makes of that number.
func sameText(a, b any) bool {
	if number, ok := b.(json.Number); ok && same(a, string(number)) {
		return true
	}
	return !isBlank(a) && same(a, b)
}

// isBlank reports whether v takes no memory of its own, and so has no identity.
func isBlank(v any) bool {
	switch v := v.(type) {
	case nil, bool:
		return true
	case string:
		return v == ""
	case []any:
		return len(v) == 0
	}
	return false
}
