package pipefile

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/reel/reel/internal/pipefile/config"
)

// A page is YAML being written. No name, however odd, breaks its syntax.
type page struct {
	text      strings.Builder
	variables []string // that stand in for secrets
}

func (p *page) line(text string) { p.text.WriteString(text + "\n") }

func (p *page) comment(text string) {
	p.line("  # " + strings.Join(strings.FieldsFunc(text, unicode.IsControl), " "))
}

func (p *page) setting(name, value, comment string) {
	if comment != "" {
		comment = "  # " + comment
	}
	p.line("  " + name + ": " + scalar(config.Escape(value)) + comment)
}

var (
	userPassword    = regexp.MustCompile(`^([a-z+]+://[^:/]*:).+(@[^@]*)$`)
	secretParameter = regexp.MustCompile(`(?i)[?&](\w*(?:pass|pwd|secret|token|properties)\w*)=[^&]*`)
)

// url writes the url setting with a variable in place of each secret.
func (p *page) url(role, url string) {
	variable := func(name string) string {
		p.variables = append(p.variables, role+"_"+name)
		return "${" + role + "_" + name + "}"
	}
	url = config.Escape(url)
	if parts := userPassword.FindStringSubmatch(url); parts != nil {
		url = parts[1] + variable("PASSWORD") + parts[2]
	}
	url = secretParameter.ReplaceAllStringFunc(url, func(parameter string) string {
		name, _, _ := strings.Cut(parameter, "=")
		return name + "=" + variable(strings.ToUpper(name[1:]))
	})
	p.line("  url: " + scalar(url))
}

var plainScalar = regexp.MustCompile(`^[A-Za-z_]([\w./:@${}-]*[\w}])?$`)

// scalar quotes text unless YAML reads it as it stands. Go's escapes are YAML's too.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(text)
}
