package file

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/reel/reel"
)

// A folder is the sink's place on disk. Its layout is a stored format, described
// in docs/contributing/stored-formats.md.
type folder struct {
	dir string
	// prepared is the last shelf that is known to be on disk for good.
	prepared string
	// registered has the subfolders by their keys, as they were last read.
	registered map[string]string
	// reached lets tests stop a commit between its parts.
	reached func(point) error
}

const (
	stateCommitted = "committed"
	stateAborted   = "aborted" // an abort marker: it keeps the name from a late writer

	// stepsPerShelf markers share a folder, so the newest is found in two short listings.
	stepsPerShelf = 1000
	// boundsName is the folder, beside the shelves, that says how far they are pruned.
	boundsName = "pruned"
)

// A marker is the content of a marker's file.
type marker struct {
	reel.Mark
	State string `json:"state"`
	// Format is that of the step's files, if it has any.
	Format string `json:"format,omitempty"`
	// Folders are the subfolders that get a file each. Without them, the top gets the only one.
	Folders []string `json:"folders,omitempty"`
	// Stage names the attempt that made the marker.
	Stage string `json:"stage"`
}

// subfolders returns where the step's files go.
func (m marker) subfolders() []string {
	if m.Format != "" && len(m.Folders) == 0 {
		return []string{top}
	}
	return m.Folders
}

func (f *folder) own(names ...string) string {
	return filepath.Join(f.dir, ".reel", filepath.Join(names...))
}

func (f *folder) shelfPath(id string, shelf int64) string {
	return f.own("steps", id, strconv.FormatInt(shelf, 10))
}

func (f *folder) markerPath(m reel.Mark) string {
	return filepath.Join(f.shelfPath(m.ID, m.Step/stepsPerShelf), strconv.FormatInt(m.Step, 10))
}

// outputPath has part of the ID, since a new ledger may use a step's number again.
func (f *folder) outputPath(sub, id string, step int64, format string) string {
	return filepath.Join(f.pathOf(sub), fmt.Sprintf("%012d-%.8s.%s", step, id, format))
}

func (f *folder) readMarker(key reel.Mark) (m marker, err error) {
	path := f.markerPath(key)
	text, err := os.ReadFile(path)
	if err != nil {
		return m, err
	}
	if json.Unmarshal(text, &m) != nil || m.ID != key.ID || m.Step != key.Step || m.State != stateCommitted && m.State != stateAborted ||
		slices.ContainsFunc(m.Folders, func(sub string) bool { return !isSubfolder(sub) }) {
		return m, reel.Permanentf("the marker %s is damaged: restore it from a backup, or move the folder away and run `reel reset`", path)
	}
	return m, nil
}

// newest returns the pipeline's committed marker with the highest step, of any ID.
func (f *folder) newest(pipeline string) (newest reel.Mark, err error) {
	ids, err := os.ReadDir(f.own("steps"))
	if err != nil {
		return newest, unlessMissing(err)
	}
	for _, id := range ids {
		if !id.IsDir() {
			continue
		}
		m, err := f.newestOf(id.Name())
		if err != nil {
			return reel.Mark{}, err
		}
		if m.Pipeline == pipeline && m.Step > newest.Step {
			newest = m
		}
	}
	return newest, nil
}

func (f *folder) newestOf(id string) (reel.Mark, error) {
	shelves, err := numbersIn(f.own("steps", id))
	if err != nil {
		return reel.Mark{}, err
	}
	for _, shelf := range slices.Backward(shelves) {
		steps, err := numbersIn(f.shelfPath(id, shelf))
		if err != nil {
			return reel.Mark{}, err
		}
		for _, step := range slices.Backward(steps) {
			if m, err := f.readMarker(reel.Mark{ID: id, Step: step}); err != nil || m.State == stateCommitted {
				return m.Mark, err
			}
		}
	}
	return reel.Mark{}, nil
}

// numbersIn returns, in order, the names in a folder that are numbers.
func numbersIn(dir string) (numbers []int64, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if n, err := strconv.ParseInt(entry.Name(), 10, 64); err == nil {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}
