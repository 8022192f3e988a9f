package pipefile

import (
	"strings"
	"testing"
)

// Loading does not connect, so nothing is sent to the hosts that are named here.
func TestStoresNeedAWordOnTLSForARemoteSecret(t *testing.T) {
	for _, source := range []string{
		"url: 'opensearch://ann:secret@HOST', index: i, cursor: n",
		"url: 'elasticsearch://HOST', api_key: secret, index: i, cursor: n",
		"url: 'cassandra://ann:secret@HOST/shop', table: t",
		"url: 'spark://HOST', token: secret, query: SELECT 1, repeat: true",
	} {
		for _, c := range []struct {
			host, tls string
			refused   bool
		}{{"db.invalid", "", true}, {"db.invalid", ", tls: false", false}, {"db.invalid", ", tls: true", false}, {"localhost", "", false}} {
			settings := strings.Replace(source, "HOST", c.host, 1) + c.tls
			_, err := loadText(t, "name: p\nsink: {url: 'file:out'}\nsource: {"+settings+"}\n")
			if (err != nil) != c.refused || c.refused && (!strings.Contains(err.Error(), "tls: false") || strings.Contains(err.Error(), "secret")) {
				t.Errorf("%s gave %v", settings, err)
			}
		}
	}
}
