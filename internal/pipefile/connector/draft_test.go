package connector

import (
	"strings"
	"testing"
)

func TestADraftHidesMongoSecrets(t *testing.T) {
	var p Draft
	p.URL("mongodb+srv://app:hidden@cluster.example/shop?authMechanismProperties=AWS_SESSION_TOKEN:hidden&tlsCertificateKeyFilePassword=hidden")
	if text := p.String(); strings.Contains(text, "hidden") || len(p.Variables) != 3 {
		t.Errorf("wrote %s", text)
	}
}
