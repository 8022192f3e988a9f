package config

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
)

// Digest returns a short hash of the section's settings at any depth, but for those
// tagged revision:"-". Their order and layout do not matter, nor do comments. It is
// for a section that has been decoded whole, without error.
func (s Section) Digest() string {
	defer func(counted int) { s.doc.text = counted }(s.doc.text) // reading a value again takes no more room
	hash := sha256.New()
	s.write(hash)
	return fmt.Sprintf("%.6x", hash.Sum(nil))
}

func (s Section) write(out io.Writer) {
	for _, e := range slices.SortedFunc(slices.Values(s.entries), func(a, b entry) int { return strings.Compare(a.key, b.key) }) {
		if s.doc.undigested[s.qualify(e.key)] {
			continue
		}
		if entries, ok := s.doc.mappings[s.qualify(e.key)]; ok {
			fmt.Fprintf(out, "%s %q\n", s.qualify(e.key), entries)
			continue
		}
		if inner, err := s.doc.section(s.qualify(e.key), e.line, e.value); err == nil {
			inner.write(out)
			continue
		}
		s.doc.text = 0
		values, _ := s.doc.list(e.value, plainText) // an empty value has none
		fmt.Fprintf(out, "%s %q\n", s.qualify(e.key), values)
	}
}
