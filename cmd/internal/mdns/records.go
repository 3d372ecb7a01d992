package mdns

import (
	"cmp"
	"encoding/hex"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	dns "golang.org/x/net/dns/dnsmessage"

	"github.com/purserhq/purser/proto"
)

const (
	// ttl is in seconds. One who asks from another port than 5353 is a plain resolver, and gets the shorter.
	ttl, legacyTTL = 120, 10
	// topBit, in a record's class, says that no other machine has records of that name.
	topBit = 1 << 15
	// maxURL is what fits one string of a TXT record.
	maxURL = 255 - len("url=")
)

// advert is a server's records. The team's id is in each name, so none needs to be probed for or defended.
type advert struct {
	instance, host dns.Name
	port           uint16
	text           []string
}

// CheckURL says whether a URL is short enough to be advertised.
func CheckURL(address string) error {
	if len(address) > maxURL {
		return proto.Errorf(proto.CodeInvalid, "a URL of over %d bytes cannot be advertised; shorten --public-url, or leave out --advertise", maxURL)
	}
	return nil
}

func newAdvert(s Server) (advert, error) {
	u, err := url.Parse(s.URL)
	if err = cmp.Or(err, CheckURL(s.URL)); err != nil {
		return advert{}, err
	}
	port, err := net.LookupPort("tcp", cmp.Or(u.Port(), u.Scheme))
	name, _, _ := strings.Cut(s.Name, ".")
	name = cmp.Or(proto.Clean(name, 40), s.Team)
	return advert{
		instance: dns.MustNewName(name + " (" + s.Team + ")." + serviceName),
		host:     dns.MustNewName("purser-" + strings.ReplaceAll(s.Team, "_", "-") + ".local."),
		port:     uint16(port),
		text:     []string{"txtvers=1", "name=" + name, "team=" + s.Team, "url=" + s.URL, "pin=" + s.Pin},
	}, err
}

// records returns the server's records on a network where this machine is addr.
func (a advert) records(addr netip.Addr, ttl uint32, unique dns.Class) []dns.Resource {
	record := func(name dns.Name, kind dns.Type, bit dns.Class, body dns.ResourceBody) dns.Resource {
		return dns.Resource{Header: dns.ResourceHeader{Name: name, Type: kind, Class: dns.ClassINET | bit, TTL: ttl}, Body: body}
	}
	service := dns.MustNewName(serviceName)
	return []dns.Resource{
		record(service, dns.TypePTR, 0, &dns.PTRResource{PTR: a.instance}),
		record(a.instance, dns.TypeSRV, unique, &dns.SRVResource{Target: a.host, Port: a.port}),
		record(a.instance, dns.TypeTXT, unique, &dns.TXTResource{TXT: a.text}),
		record(a.host, dns.TypeA, unique, &dns.AResource{A: addr.As4()}),
	}
}

// answer returns the reply to a packet, if it asks about this server.
func (a advert) answer(packet []byte, addr netip.Addr, legacy bool) (reply dns.Message, ok bool) {
	var parser dns.Parser
	header, err := parser.Start(packet)
	if err != nil || header.Response || header.OpCode != 0 || header.RCode != 0 {
		return reply, false
	}
	questions, _ := parser.AllQuestions() // none, if any is malformed
	records := a.records(addr, ttl, topBit)
	if legacy {
		records = a.records(addr, legacyTTL, 0)
	}
	kind := records[0]
	kind.Header.Name, kind.Body = dns.MustNewName(allServices), &dns.PTRResource{PTR: records[0].Header.Name}
	reply.Header = dns.Header{Response: true, Authoritative: true}
	for _, record := range append(records, kind) {
		i := slices.IndexFunc(questions, func(q dns.Question) bool {
			return (q.Type == record.Header.Type || q.Type == dns.TypeALL) && strings.EqualFold(q.Name.String(), record.Header.Name.String())
		})
		if i < 0 && record.Header.Type != dns.TypePTR {
			reply.Additionals = append(reply.Additionals, record)
		} else if i >= 0 {
			reply.Answers = append(reply.Answers, record)
			if legacy && !slices.Contains(reply.Questions, questions[i]) {
				reply.ID, reply.Questions = header.ID, append(reply.Questions, questions[i])
			}
		}
	}
	return reply, len(reply.Answers) > 0
}

// heard returns the servers that a packet describes, as text that is safe to print.
func heard(packet []byte) (servers []Server) {
	var message dns.Message
	if message.Unpack(packet) != nil || !message.Response {
		return nil
	}
	for _, record := range slices.Concat(message.Answers, message.Additionals) {
		text, ok := record.Body.(*dns.TXTResource)
		if !ok || record.Header.TTL == 0 || !strings.HasSuffix(strings.ToLower(record.Header.Name.String()), "."+serviceName) {
			continue
		}
		field := func(key string) string {
			for _, pair := range text.TXT {
				if value, ok := strings.CutPrefix(pair, key+"="); ok {
					return value
				}
			}
			return ""
		}
		s := Server{Name: proto.Clean(field("name"), proto.MaxName), Team: field("team"), Endpoint: proto.Endpoint{URL: field("url"), Pin: field("pin")}}
		if s.plausible() {
			servers = append(servers, s)
		}
	}
	return servers
}

// plausible holds each field to its form, since an address or a pin that was cleaned would be another.
func (s Server) plausible() bool {
	u, err := url.Parse(s.URL)
	pin, badPin := hex.DecodeString(s.Pin)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != "" && u.User == nil &&
		!strings.ContainsFunc(s.URL, func(r rune) bool { return r <= ' ' || r > '~' }) &&
		badPin == nil && (len(pin) == 0 || len(pin) == 32) && proto.IsID(s.Team)
}
