package address_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/connect/mysql"
	"github.com/reel/reel/connect/postgres"
	"github.com/reel/reel/internal/format/address"
	"github.com/reel/reel/internal/kafka/kafkaconn"
)

// secret marks both ends of a password.
const secret = "zq7xj"

// FuzzPasswordStaysHidden gives each connector a URL whose password is pasted in as
// it stands. Opening only parses.
func FuzzPasswordStaysHidden(f *testing.F) {
	for _, password := range []string{"", "@", "/", "?", "#", "%", "%40", " ", "@h/", ":1/", "\n", "`: "} {
		for _, rest := range []string{"localhost:1/db", "localhost:x", "localhost/db?strict=true", "[::1]/db?sslmode=no&tls=no&timeout=x"} {
			f.Add("app", password, rest)
		}
	}
	f.Fuzz(func(t *testing.T, user, password, rest string) {
		if strings.Contains(user+rest, secret) {
			return
		}
		noDialing := kgo.Dialer(func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported })
		for scheme, open := range map[string]func(string) (io.Closer, error){
			"postgres": func(url string) (io.Closer, error) { return postgres.Open(url) },
			"mysql":    func(url string) (io.Closer, error) { return mysql.Open(url) },
			"kafka": func(url string) (io.Closer, error) {
				c, err := kafkaconn.Open(kafkaconn.Options{URL: url, SASL: "plain", Unencrypted: true, Client: []kgo.Opt{noDialing}})
				if err == nil {
					c.Close()
				}
				return io.NopCloser(nil), err
			},
		} {
			raw := scheme + "://" + user + ":" + secret + password + secret + "@" + rest
			opened, err := open(raw)
			if err == nil {
				opened.Close()
			}
			shown := fmt.Sprint(err)
			if u, err := address.Parse(raw); err == nil {
				shown += address.Show(u)
			}
			if strings.Contains(shown, secret) {
				t.Fatalf("%q shows its password: %s", raw, shown)
			}
		}
	})
}

func FuzzEncodedPartsAreRead(f *testing.F) {
	f.Add("app", "t@s/t#1?%:! \x00\xff", "shop")
	f.Fuzz(func(t *testing.T, user, password, name string) {
		raw := "mysql://" + url.UserPassword(user, password).String() + "@db:1/" + strings.ReplaceAll(url.QueryEscape(name), "+", "%20")
		u, err := address.Parse(raw)
		if err != nil {
			t.Fatalf("%q: %v", raw, err)
		}
		if got, _ := u.User.Password(); got != password || u.User.Username() != user || u.Host != "db:1" || u.Path != "/"+name {
			t.Fatalf("%q was read as %#v", raw, u)
		}
	})
}
