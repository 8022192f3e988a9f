package sparkconn

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

const hidden = "[hidden]"

// secrets are the texts that errors must not show. They are kept for as long as
// the session, since a view can fail long after it was given a password.
type secrets struct {
	mu    sync.Mutex
	texts []string // longest first, as one may contain another

	entrusted atomic.Bool
}

func (s *secrets) add(texts ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range texts {
		if text != "" && !slices.Contains(s.texts, text) {
			s.texts = append(s.texts, text)
			slices.SortFunc(s.texts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
		}
	}
}

// entrust adds what is sure to be secret. What only looks so, as in a query's
// WHERE token = 'x', is hidden and may still go in clear.
func (s *secrets) entrust(texts ...string) {
	if s.add(texts...); cmp.Or(texts...) != "" {
		s.entrusted.Store(true)
	}
}

// shortSecret is the length below which a secret is hidden only as a whole word:
// it would else be found inside other words, which garbles them and gives it away.
const shortSecret = 6

func (s *secrets) hide(message string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range s.texts {
		if len(text) >= shortSecret {
			message = strings.ReplaceAll(message, text, hidden)
		} else if word, err := regexp.Compile(`(^|\W)` + regexp.QuoteMeta(text) + `($|\W)`); err == nil {
			message = word.ReplaceAllString(message, "${1}"+hidden+"${2}")
		}
	}
	return message
}

// secretName matches the end of the name of an option that holds a credential.
const secretName = `(?:password|passwd|pwd|secret|token|credentials?|jaas\.config|user\.info|` +
	`(?:access|account|api|private|secret)[._-]?key)(?:\.[\w.-]+)?`

var (
	secretOption  = lazyPattern(`(?i)` + secretName + `$`)
	passwordInURL = lazyPattern(`://[^\s/:@'"]*:([^\s'"]+)@`)
	// Each of these has the credential in one of its groups.
	credentialForms = []func() *regexp.Regexp{
		lazyPattern(`(?is)` + secretName + "['\"`]?" + `\s*[=\s]\s*r?(?:'((?:[^'\\]|\\.|'')*)'|"((?:[^"\\]|\\.|"")*)")`),
		lazyPattern(`(?i)` + secretName + `=([^\s&;'"]+)`),
		lazyPattern(`(?is)\bOPTIONS\s*\(.*?` + secretName + "['\"`]?" + `\s*[=\s]\s*([^\s'",()]+)\s*[,)]`), // its quotes forgotten
		lazyPattern(`(?is)^\s*SET\s+\S*` + secretName + "`?" + `\s*=\s*(.*?)[\s;]*$`),
		passwordInURL,
		lazyPattern(`(?i)jdbc:oracle:\w+:[^\s/@]+/([^\s@]+)@`),
	}
	unescapeSQL = strings.NewReplacer(`\{`, `{`, `\\`, `\`, `\'`, `'`, `\"`, `"`, `''`, `'`, `""`, `"`)
)

// lazyPattern spares a program that never calls Spark the pattern's memory.
func lazyPattern(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// credentialsIn finds credentials in statements and URLs, as they are written and
// as Spark or a driver would decode them.
func credentialsIn(texts ...string) (found []string) {
	for _, text := range texts {
		for _, form := range credentialForms {
			for _, match := range form().FindAllStringSubmatch(text, -1) {
				written := strings.Join(match[1:], "")
				plain := unescapeSQL.Replace(written)
				decoded, _ := url.QueryUnescape(plain) // empty if it is not encoded so
				// A JAAS configuration has a password within.
				found = append(append(found, written, plain, decoded), credentialsIn(plain)...)
			}
		}
	}
	return found
}

// optionSecrets returns the values of the secret options, and the credentials in any.
func optionSecrets(options, secret map[string]string) (found []string) {
	for name, value := range merged(options, secret) {
		if _, ok := secret[name]; ok || secretOption().MatchString(name) {
			found = append(found, value)
		}
		found = append(found, credentialsIn(value)...)
	}
	return found
}
