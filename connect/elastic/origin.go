package elastic

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/cursor/keyset"
)

var _ keyset.Renewable = (*index)(nil)

// Origin returns the UUID of the index that a position's document is in. There is
// none if that is gone, in another cluster, or hidden from the user.
func (x *index) Origin(ctx context.Context, at reel.Position) (string, error) {
	const setting = "index.uuid"
	_, p, _, err := x.places(ctx, at, "")
	if err != nil || p == nil || p.edge != "" || strings.Contains(p.name[0], ":") || x.hidden.Load() {
		return "", err
	}
	var reply map[string]struct {
		Settings map[string]string `json:"settings"`
	}
	err = x.client.ask(ctx, "/"+url.PathEscape(p.name[0])+"/_settings/"+setting+"?flat_settings=true", nil, &reply)
	if e, ok := errors.AsType[*serverError](err); ok && (e.denies() || e.status == http.StatusNotFound) {
		return "", nil
	}
	return reply[p.name[0]].Settings[setting], err
}

func (x *index) HoldsUpTo(ctx context.Context, at reel.Position) (bool, error) {
	o, p, _, err := x.places(ctx, at, "")
	if err != nil || p == nil {
		return false, err
	}
	n, err := x.count(ctx, all(x.filter, x.placed, object{"term": object{"_index": p.name[0]}}, not(o.beyond(p))))
	return n > 0, err
}
