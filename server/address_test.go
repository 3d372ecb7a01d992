package server

import (
	"fmt"
	"testing"
)

func TestAListOfTrustedProxies(t *testing.T) {
	for list, want := range map[string]string{
		"192.0.2.7, 198.51.100.0/24,2001:db8::1": "[192.0.2.7/32 198.51.100.0/24 2001:db8::1/128] true", "None": "[] true", "": "[] true", "192.0.2.7,proxy": "[] false",
	} {
		if networks, err := parseNetworks(list); fmt.Sprint(networks, err == nil) != want {
			t.Errorf("%q gave %v, %v", list, networks, err)
		}
	}
}
