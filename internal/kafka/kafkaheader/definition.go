package kafkaheader

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/limit"
)

// DefaultCommitsTopic holds markers and definitions, unless a sink names another.
const DefaultCommitsTopic = "_reel_commits"

// DefinitionPrefix and a hash are the key of a [Definition] in partition 0 of a commits topic.
const DefinitionPrefix = "reel-schema/"

// LargestDefinition is what fits in a record of a topic with Kafka's default limit.
const LargestDefinition = 1_000_000

// A Reference is the header [Schema]. It says where a definition is found.
type Reference struct{ Hash, CommitsTopic string }

// String returns "HASH", or "HASH@TOPIC" if the topic is not the default.
func (r Reference) String() string {
	if r.CommitsTopic == DefaultCommitsTopic {
		return r.Hash
	}
	return r.Hash + "@" + r.CommitsTopic
}

var referenceForm = regexp.MustCompile(`^([\w-]{12})(?:@([\w.-]{1,249}))?$`)

// ParseReference is the inverse of [Reference.String].
func ParseReference(header []byte) (Reference, error) {
	parts := referenceForm.FindSubmatch(header)
	if parts == nil {
		return Reference{}, malformed(Schema, fmt.Errorf("%.80q is neither HASH nor HASH@TOPIC", header))
	}
	return Reference{string(parts[1]), cmp.Or(string(parts[2]), DefaultCommitsTopic)}, nil
}

// Hash returns the first 72 bits of a definition's SHA-256, in URL-safe base64.
func Hash(definition []byte) string {
	sum := sha256.Sum256(definition)
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// A Definition is what a sink knew of the records that it wrote.
type Definition struct {
	// Topic is where it wrote them. In any other they are another program's
	// copies, whose values that program may have changed. Its name in JSON is
	// none of a marker's, beside which it is stored.
	Topic string `json:"written_to"`
	reel.Schema
}

// Define returns the JSON of a [Definition], or nil if the header [Table] says all that matters of the schema.
func Define(topic string, s *reel.Schema) []byte {
	if s == nil || s.Lost == "" && s.Zone == "" && !slices.ContainsFunc(s.Columns, func(c reel.Column) bool { return c.Type != "" || c.Key > 0 }) {
		return nil
	}
	definition, _ := json.Marshal(Definition{topic, *s}) // it has only strings, numbers and booleans
	return definition
}

// ParseDefinition is the inverse of [Define]. Anyone who can write to a topic can make up
// a definition, so it refuses impossible columns. Their names, native types and defaults
// are data to a sink, as those of any schema are.
func ParseDefinition(definition []byte) (d Definition, _ error) {
	if err := json.Unmarshal(definition, &d); err != nil {
		return Definition{}, errors.New("it is not the JSON of a schema")
	}
	if err := vet(d.Columns, 0); err != nil {
		return Definition{}, err
	}
	d.Lost = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, fmt.Sprintf("%.1000s", d.Lost))
	return d, nil
}

func vet(columns reel.Columns, depth int) error {
	const deepest, mostDigits = 100, 1 << 17
	if depth > deepest || len(columns) > limit.Fields {
		return errors.New("it has too many columns, or nests them too deeply")
	}
	names := make(map[string]bool, len(columns))
	for i := range columns {
		c := &columns[i]
		numeric := c.Type == reel.TypeInteger || c.Type == reel.TypeFloat
		switch {
		case c.Type != "" && (new(reel.Columns).Set("", string(c.Type)) != nil || strings.TrimFunc(string(c.Type), unicode.IsLower) != ""):
			return fmt.Errorf("column %.80q has the type %.40q, which this reel does not know", c.Name, c.Type)
		case names[c.Name], min(c.Width, c.Precision, c.Key) < 0, numeric && c.Width > 64, max(c.Precision, c.Scale, -c.Scale) > mostDigits,
			c.Element != nil && c.Type != reel.TypeArray, c.Resolution < 0, c.Resolution > time.Second, c.Default != "" && !json.Valid([]byte(c.Default)):
			return fmt.Errorf("column %.80q comes twice, or has an impossible size, element or default", c.Name)
		}
		// Messages show a native type as it is.
		if names[c.Name] = true; strings.ContainsFunc(c.Native, unicode.IsControl) {
			c.Native = ""
		}
		if c.Element != nil {
			element := reel.Columns{*c.Element}
			if err := vet(element, depth+1); err != nil {
				return err
			}
			c.Element = &element[0]
		}
		if err := vet(c.Fields, depth+1); err != nil {
			return err
		}
	}
	return nil
}
