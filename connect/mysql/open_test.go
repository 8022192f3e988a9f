package mysql

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/testenv"
)

// transport says how a URL connects, or why it does not.
func transport(t *testing.T, url string) string {
	db, err := Open(url)
	if err != nil {
		return err.Error()
	}
	defer db.Close()
	var cipher string
	if err := db.QueryRowContext(t.Context(), "SHOW STATUS LIKE 'Ssl_cipher'").Scan(new(string), &cipher); err != nil {
		return fmt.Sprintf("%v (permanent: %v)", err, reel.IsPermanent(err))
	}
	return map[bool]string{true: "in clear", false: "encrypted"}[cipher == ""]
}

func expectTransports(t *testing.T, url string, cases map[string]string) {
	for parameters, want := range cases {
		if got := transport(t, url+"?"+parameters); !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: %s; want %s", parameters, got, want)
		}
	}
}

// MySQL makes itself a certificate that names no host.
func TestTLSOfAServerThatOffersIt(t *testing.T) {
	t.Parallel()
	url := testenv.MySQL(t)
	var folder string
	must(t, testenv.Open(t, url).QueryRowContext(t.Context(), "SELECT @@datadir").Scan(&folder))
	stranger := httptest.NewTLSServer(nil)
	defer stranger.Close()
	const untrusted = "ssl-mode=VERIFY_CA (permanent: true)"
	ca := "ssl-ca=" + folder + "ca.pem"
	expectTransports(t, url, map[string]string{
		"": "encrypted", "ssl-mode=PREFERRED": "encrypted", "ssl-mode=REQUIRED": "encrypted", "sslMode=required": "encrypted",
		"ssl_mode=REQUIRED": "encrypted", "sslmode=require": "encrypted", "tls=skip-verify": "encrypted",
		"ssl-mode=DISABLED": "in clear", "sslmode=disable": "in clear", "tls=false": "in clear",
		ca: "encrypted", "ssl-mode=VERIFY_CA&" + ca: "encrypted", "ssl-mode=VERIFY_IDENTITY&" + ca: untrusted,
		"ssl-mode=VERIFY_CA": untrusted, "sslmode=verify-full": untrusted, "tls=true": untrusted,
		"ssl-mode=REQUIRED&ssl-ca=" + pemFile(t, stranger.Certificate()): untrusted,
	})
	expectTransports(t, asNewUser(t, url, "", "REQUIRE X509").String(), map[string]string{
		"": "Access denied", "ssl-cert=" + folder + "client-cert.pem&ssl-key=" + folder + "client-key.pem": "encrypted",
	})
}

func pemFile(t *testing.T, certificate *x509.Certificate) string {
	path := filepath.Join(t.TempDir(), "ca.pem")
	must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}), 0o600))
	return path
}

func TestTLSOfAServerWithoutIt(t *testing.T) {
	t.Parallel()
	const refused = "change ssl-mode= in the URL (permanent: true)"
	expectTransports(t, testenv.MariaDB(t), map[string]string{
		"": "in clear", "ssl-mode=PREFERRED": "in clear", "ssl-mode=REQUIRED": refused, "ssl-mode=VERIFY_CA": refused, "ssl-mode=VERIFY_IDENTITY": refused,
	})
}

func TestUnclearSecurityIsRefusedBeforeConnecting(t *testing.T) {
	cases := map[string]string{
		"ssl-mode=hunter2": "must be DISABLED", "ssl-mode=": "empty", "ssl-mode=REQUIRED&sslmode=disable": "twice",
		"ssl-mode=REQUIRED&tls=false": "keep one", "ssl-mode=REQUIRED&allowFallbackToPlaintext=true": "only with tls",
		"ssl-mode=DISABLED&ssl-ca=ca.pem": "would not use", "ssl-cert=a.pem": "give both", "ssl-cert=a.pem&ssl-key=hunter2": "cannot be read",
		"ssl-mode=REQUIRED;timeout=1s": "malformed", "ssl-mode=REQUIRED%": "malformed",
	}
	for _, name := range []string{"ssl", "useSSL", "requireSSL", "verifyServerCertificate", "sslaccept", "tls-version", "TLS", "encrypt", "password"} {
		cases[name+"=hunter2"] = "does not know " + name
	}
	expectTransports(t, "mysql://127.0.0.1:1/db", cases)
}
