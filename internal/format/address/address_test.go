package address

import (
	"errors"
	"net/url"
	"testing"
)

func TestEncodedPasswordIsReadAndNotShown(t *testing.T) {
	const password = "t@s/t#1?%:!"
	u, err := Parse("postgres://" + url.UserPassword("app", password).String() + "@db:5432/shop?password=x")
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := u.User.Password(); got != password {
		t.Errorf("password = %q", got)
	}
	if got := Show(u); got != "postgres://app@db:5432/shop" {
		t.Errorf("shown as %q", got)
	}
}

func TestRawPasswordIsRefused(t *testing.T) {
	for _, password := range []string{"t@s/t#1?%:!", "12/secret", "12?secret", "12#secret", "a@b/secret", "100%"} {
		if _, err := Parse("mysql://app:" + password + "@db/shop"); !errors.Is(err, ErrMalformed) {
			t.Errorf("password %q: got %v", password, err)
		}
	}
}
