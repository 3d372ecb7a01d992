package mdns

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	dns "golang.org/x/net/dns/dnsmessage"

	"github.com/purserhq/purser/proto"
)

// These tests open no socket. Those that do are in cmd/purser, inside network namespaces.

func sample() Server {
	return Server{Name: "desk", Team: "t_abcdefghijkl", Endpoint: proto.Endpoint{URL: "https://10.77.0.1:7433", Pin: strings.Repeat("ab", 32)}}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func question(name string, kind dns.Type) []byte {
	query := dns.Message{Header: dns.Header{ID: 7}, Questions: []dns.Question{{Name: dns.MustNewName(name), Type: kind, Class: dns.ClassINET}}}
	return must(query.Pack())
}

func here() netip.Addr { return netip.MustParseAddr("10.77.0.1") }

// told returns a reply that carries these TXT strings.
func told(text ...string) []byte {
	a := must(newAdvert(sample()))
	a.text = append(text, a.text...) // the first of a key counts
	reply, _ := a.answer(question(serviceName, dns.TypePTR), here(), true)
	return must(reply.Pack())
}

func TestAnswers(t *testing.T) {
	a := must(newAdvert(sample()))
	for _, c := range []struct {
		name string
		kind dns.Type
		want string
	}{
		{"_PURSER._tcp.local.", dns.TypePTR, "[TypePTR]"},
		{allServices, dns.TypePTR, "[TypePTR]"},
		{"desk (t_abcdefghijkl)." + serviceName, dns.TypeALL, "[TypeSRV TypeTXT]"},
		{"purser-t-abcdefghijkl.local.", dns.TypeA, "[TypeA]"},
		{"_ssh._tcp.local.", dns.TypePTR, "[]"},
		{serviceName, dns.TypeA, "[]"},
	} {
		for _, legacy := range []bool{false, true} {
			reply, ok := a.answer(question(c.name, c.kind), here(), legacy)
			var kinds []dns.Type
			for _, record := range reply.Answers {
				kinds = append(kinds, record.Header.Type)
			}
			if fmt.Sprint(kinds) != c.want || ok != (len(kinds) > 0) {
				t.Errorf("%+v: answered %v", c, kinds)
			}
			// RFC 6762, 6.7: only a plain resolver gets its id and question back, and it gets no cache-flush bit.
			flushes := slices.ContainsFunc(slices.Concat(reply.Answers, reply.Additionals), func(r dns.Resource) bool { return r.Header.Class&topBit != 0 })
			if ok && ((reply.ID == 7) != legacy || (len(reply.Questions) == 1) != legacy || flushes == legacy) {
				t.Errorf("%+v, legacy %t: %#v", c, legacy, &reply)
			}
		}
	}
	if _, ok := a.answer(told(), here(), true); ok {
		t.Error("a reply was replied to")
	}
}

func TestOnlyNeighboursAreFaced(t *testing.T) {
	n := network{prefixes: []netip.Prefix{netip.MustParsePrefix("10.77.1.1/24"), netip.MustParsePrefix("10.77.0.1/24")}}
	if addr, near := n.facing(netip.MustParseAddr("10.77.0.2")); !near || addr != here() {
		t.Errorf("a neighbour is faced with %v", addr)
	}
	if _, near := n.facing(netip.MustParseAddr("10.77.2.2")); near {
		t.Error("a stranger is a neighbour")
	}
}

func TestWhatIsHeardIsUntrusted(t *testing.T) {
	if got := heard(told()); !slices.Equal(got, []Server{sample()}) {
		t.Errorf("heard %+v", got)
	}
	if got := heard(told("name=\x1b]0;x\a\u202e" + strings.Repeat("n", 200))); len(got) != 1 || len(got[0].Name) > proto.MaxName || strings.ContainsAny(got[0].Name, "\x1b\a\u202e") {
		t.Errorf("heard %+v", got)
	}
	for _, pair := range []string{"url=javascript:x", "url=https://bank@evil.test", "url=https://a.test/\u202e", "url=https://a.test/ x", "url=", "pin=abcd", "pin=\x1b[2J", "team=\x1b[2J"} {
		if got := heard(told(pair)); len(got) != 0 {
			t.Errorf("%q was heard as %+v", pair, got)
		}
	}
	var found []Server
	for i := range 4 * maxServers {
		found = merge(found, heard(told(fmt.Sprint("name=", i/2))))
	}
	if len(found) != maxServers || found[1].Name != "1" {
		t.Errorf("a flood left %d servers, beginning %+v", len(found), found[:2])
	}
}

func FuzzPacket(f *testing.F) {
	f.Add(told())
	f.Add(question(serviceName, dns.TypeALL))
	a := must(newAdvert(sample()))
	f.Fuzz(func(t *testing.T, packet []byte) {
		for _, s := range heard(packet) {
			if text := s.Name + s.Team + s.URL + s.Pin; proto.Clean("."+text+".", 1<<20) != "."+text+"." {
				t.Errorf("heard %q", text)
			}
		}
		if reply, ok := a.answer(packet, here(), true); ok {
			if packed, err := reply.Pack(); err != nil || len(packed) > 1472 {
				t.Errorf("the reply has %d bytes, and %v", len(packed), err)
			}
		}
	})
}
