package pipefile

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel/internal/sql/sqlsettings"
)

func TestSparkIsAsStrictAboutTLSAsReel(t *testing.T) {
	services := filepath.Join(t.TempDir(), "services")
	if err := os.WriteFile(services, []byte("[strict]\nsslmode=verify-full\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PGSERVICEFILE", services)
	t.Setenv("PGSSLMODE", "")
	t.Setenv("PGSSLROOTCERT", "")
	for located, want := range map[string]string{
		"postgres://localhost/db":                    "sslmode=prefer",
		"postgres://localhost/db?sslmode=disable":    "sslmode=disable",
		"postgres://localhost/db?sslmode=allow":      "sslmode=allow",
		"postgres://localhost/db?sslmode=require":    "sslmode=require",
		"postgres://localhost/db?sslmode=verify-ca":  "sslmode=verify-ca",
		"postgres://localhost/db?sslrootcert=system": "DefaultJavaSSLFactory&sslmode=verify-full",
		"postgres://localhost/db?service=strict":     "sslmode=verify-full",
		"mysql://localhost/db":                       "sslMode=PREFERRED",
		"mysql://localhost/db?ssl-mode=required":     "sslMode=REQUIRED",
		"mysql://localhost/db?ssl-ca=ca.pem":         "sslMode=VERIFY_CA",
		"mysql://localhost/db?tls=1":                 "sslMode=VERIFY_IDENTITY",
		"mysql://localhost/db?tls=True":              "sslMode=VERIFY_IDENTITY",
		"mysql://localhost/db?tls=skip-verify":       "sslMode=REQUIRED",
	} {
		c, err := connectorFor(located, isDatabase)
		if err != nil {
			t.Fatal(err)
		}
		access, err := sqlsettings.DatabaseOf(c).SparkAccess(located)
		if got := access.Options["url"]; err != nil || !strings.Contains(got, want) || strings.Contains(got, "sslrootcert") {
			t.Errorf("%s gives %s and %v, want %s", located, got, err, want)
		}
	}
}
