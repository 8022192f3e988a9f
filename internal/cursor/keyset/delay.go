package keyset

import (
	"time"

	"github.com/reel/reel"
)

// A DelayLine gives back the highest position that was seen some time ago.
type DelayLine struct {
	sightings []sighting
	ripe      reel.Position
}

type sighting struct {
	at       time.Time
	position reel.Position
}

// mostSightings bounds a DelayLine's memory, at the price of that share of its lag.
const mostSightings = 1024

// Pass notes that highest has been seen by now, and returns what had been seen
// lag before, or "" while it has watched for less than that.
func (d *DelayLine) Pass(highest reel.Position, now time.Time, lag time.Duration) reel.Position {
	if n := len(d.sightings); n == 0 || d.sightings[n-1].position != highest && now.Sub(d.sightings[n-1].at) >= lag/mostSightings {
		d.sightings = append(d.sightings, sighting{now, highest})
	}
	for len(d.sightings) > 0 && now.Sub(d.sightings[0].at) >= lag {
		d.ripe, d.sightings = d.sightings[0].position, d.sightings[1:]
	}
	return d.ripe
}
