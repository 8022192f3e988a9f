package pipefile

import (
	"strings"
	"testing"
)

func TestADraftHidesMongoSecrets(t *testing.T) {
	var p page
	p.url("SOURCE", "mongodb+srv://app:hidden@cluster.example/shop?authMechanismProperties=AWS_SESSION_TOKEN:hidden&tlsCertificateKeyFilePassword=hidden")
	if text := p.text.String(); strings.Contains(text, "hidden") || len(p.variables) != 3 {
		t.Errorf("wrote %s", text)
	}
}
