package connector

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/reel/reel/internal/pipefile/config"
)

// A RequestError means that a command was asked for something that cannot be.
type RequestError struct{ Err error }

func (e RequestError) Error() string { return e.Err.Error() }

// A Draft is a pipeline file that `reel init` is writing. No name, however odd, breaks its syntax.
type Draft struct {
	Env       *Env // owns the connections
	SourceURL string
	// Table is --table. A source that takes it for itself clears it; otherwise it is the sink's.
	Table string
	// Subject is the source's table or topic, after which the rest is named.
	Subject string
	// Variables stand in for the secrets in URLs.
	Variables []string

	role string
	text strings.Builder
}

func (d *Draft) String() string { return d.text.String() }

// Begin starts the section of the "source" or the "sink".
func (d *Draft) Begin(role string) {
	d.role = strings.ToUpper(role)
	d.Line(role + ":")
}

// Line writes text as it stands.
func (d *Draft) Line(text string) { d.text.WriteString(text + "\n") }

// Comment writes a comment within the section.
func (d *Draft) Comment(text string) {
	d.Line("  # " + strings.Join(strings.FieldsFunc(text, unicode.IsControl), " "))
}

// Setting writes a setting of the section. The comment may be empty.
func (d *Draft) Setting(name, value, comment string) {
	if comment != "" {
		comment = "  # " + comment
	}
	d.Line("  " + name + ": " + Scalar(config.Escape(value)) + comment)
}

var (
	userPassword    = regexp.MustCompile(`^([a-z+]+://[^:/]*:).+(@[^@]*)$`)
	secretParameter = regexp.MustCompile(`(?i)[?&](\w*(?:pass|pwd|secret|token|properties)\w*)=[^&]*`)
)

// URL writes the url setting with a variable in place of each secret.
func (d *Draft) URL(url string) {
	variable := func(name string) string {
		d.Variables = append(d.Variables, d.role+"_"+name)
		return "${" + d.role + "_" + name + "}"
	}
	url = config.Escape(url)
	if parts := userPassword.FindStringSubmatch(url); parts != nil {
		url = parts[1] + variable("PASSWORD") + parts[2]
	}
	url = secretParameter.ReplaceAllStringFunc(url, func(parameter string) string {
		name, _, _ := strings.Cut(parameter, "=")
		return name + "=" + variable(strings.ToUpper(name[1:]))
	})
	d.Line("  url: " + Scalar(url))
}

var plainScalar = regexp.MustCompile(`^[A-Za-z_]([\w./:@${}-]*[\w}])?$`)

// Scalar quotes text unless YAML reads it as it stands. Go's escapes are YAML's too.
func Scalar(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}

// LongestName is the most characters in a pipeline's name.
const LongestName = 128

var oddCharacters = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// PlainName makes a name that suits a pipeline and a topic.
func PlainName(name string) string {
	name = strings.Trim(oddCharacters.ReplaceAllString(name, "_"), "_.")
	return cmp.Or(name[:min(len(name), LongestName)], "records")
}
