package keyset

import (
	"fmt"

	"github.com/reel/reel"
)

// A sign is what a check has found. As an error it matches [reel.ErrChanged], and
// [reel.ErrRecordsGone] too, since what stands in the ranges is other records.
type sign struct {
	partition, text string
	weight          weight
}

type weight int

const (
	harmless weight = iota // worth a warning
	doubtful               // updates or late records would explain it as well
	certain
)

func (k *checker) sign(w weight, text string) *sign { return &sign{k.name, text, w} }

// judge weighs what has become of the samples. A purge leaves them empty, which is
// no sign of anything. An update can make a record into any other, so it takes
// several that have lost all their traits.
func (k *checker) judge(head, tail comparison, anchored, timed bool) *sign {
	const (
		several = 3
		placed  = "records that were read are gone, and others have turned up in their places"
		became  = "records that were read have become other records"
	)
	startsOver := !head.kept && !tail.kept
	switch {
	case startsOver && head.turnedUp > 0, tail.turnedUp > 0 && !anchored:
		if tail.kept && k.unfiltered {
			return nil
		} else if tail.kept || timed {
			return k.sign(doubtful, placed)
		}
		return k.sign(certain, placed)
	case startsOver && head.changed > 0 && tail.empty(), startsOver && head.changed >= several && head.traits > 1:
		return k.sign(certain, became)
	case startsOver && head.changed >= several, tail.changed >= several && tail.traits > 1:
		return k.sign(doubtful, became)
	case head.turnedUp+tail.turnedUp > 0 && !k.unfiltered:
		return k.sign(harmless, "records have turned up behind the position, and are not read: "+
			"raise lag or choose a cursor that rises as they appear, and fetch them with `reel rewind`")
	}
	return nil
}

func (s *sign) stops(lenient bool) bool {
	return s != nil && (s.weight == certain || s.weight == doubtful && !lenient)
}

func (s *sign) warning() string {
	if s.weight == doubtful {
		return fmt.Sprintf("%s: %s; going on, as lag is 0s", s.partition, s.text)
	}
	return s.partition + ": " + s.text
}

func (s *sign) Error() string {
	return fmt.Sprintf("%s seems to have been emptied, made again or restored from a backup, so going on would miss records: %s; "+
		"`reel reset --to-earliest` adds all that it holds now to the sink, and `reel reset --to-ledger` goes on from the position, "+
		"which is right if they were only updated or loaded again", s.partition, s.text)
}

func (s *sign) Is(target error) bool {
	return target == reel.ErrChanged || target == reel.ErrRecordsGone
}
