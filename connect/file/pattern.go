package file

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/route"
)

// A pattern gives each record's subfolder: a path with slashes, below the folder that
// holds .reel. Its rules are the same on every system, so a folder can be copied to any.
type pattern string

// top is the sink's folder itself, and the pattern of a path without a placeholder.
const top = "."

// splitPath divides a sink's path before the first name that has a placeholder.
func splitPath(path string) (dir string, p pattern, err error) {
	dir, rest := filepath.Clean(path), top
	for route.Varies(dir) && dir != filepath.Dir(dir) {
		dir, rest = filepath.Dir(dir), filepath.Join(filepath.Base(dir), rest)
	}
	p = pattern(filepath.ToSlash(rest))
	if _, err := p.fill(&reel.Schema{Namespace: "s", Table: "t"}); err != nil {
		return "", "", fmt.Errorf("no table can be written to %s: %w", path, errors.Unwrap(err))
	}
	dir, err = filepath.Abs(dir)
	return dir, p, err
}

// fill returns the subfolder for the records of a schema, or the cause for rejecting them.
func (p pattern) fill(s *reel.Schema) (string, error) {
	if p == top {
		return top, nil
	}
	sub, err := route.Fill(string(p), s, func(name string) error {
		if strings.ContainsAny(name, `/\`) {
			return errors.New("a folder's name cannot have a slash or a backslash")
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	for name := range strings.SplitSeq(sub, "/") {
		if err := checkName(name); err != nil {
			return "", fmt.Errorf("its folder would be %.80q, and %w: set .table in a record transform", sub, err)
		}
	}
	return sub, nil
}

// windowsOwn matches Windows' devices, and the short names by which it reaches other folders, such as REEL~1.
var windowsOwn = regexp.MustCompile(`(?i)^(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)|^[^.]{0,6}~[0-9]+(\.[^.]{0,3})?$`)

func checkName(name string) error {
	const longest, forbidden = 255, `<>:"|?*\`
	switch {
	case len(name) > longest || len(norm.NFD.String(name)) > longest: // some file systems store it decomposed
		return fmt.Errorf("a folder's name has at most %d bytes", longest)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return errors.New("a folder's name must be printable UTF-8")
	case strings.ContainsAny(name, forbidden):
		return errors.New("a folder's name cannot have any of " + forbidden)
	case strings.Trim(name, ". ") != name:
		return errors.New("a folder's name cannot start or end with a dot or a space")
	case windowsOwn.MatchString(name):
		return errors.New("that name is reserved on Windows")
	}
	return nil
}

// keyOf is equal for the subfolders that a file system may take for one, as they differ
// only in case or in how accents are composed. It is a stored format.
func keyOf(sub string) string {
	folded := norm.NFD.String(cases.Fold().String(strings.ToUpper(norm.NFD.String(sub))))
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(folded)))
}
