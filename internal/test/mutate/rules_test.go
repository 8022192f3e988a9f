package main

import "testing"

func TestEachRuleIsStillInTheCode(t *testing.T) {
	t.Chdir("../../..")
	for _, r := range rules {
		if _, err := r.writeOverlay(t.TempDir()); err != nil {
			t.Error(err)
		}
	}
}
