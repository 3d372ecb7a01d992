package mcp

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
)

// Up to lastHandshake a client starts with `initialize`. From stateless on it names its version in every request.
// Nothing here depends on an earlier request, so one that tires of `server/discover` can go on to the handshake.
const stateless, lastHandshake = "2026-07-28", "2025-11-25"

var versions = []string{stateless, lastHandshake, "2025-06-18", "2025-03-26", "2024-11-05"}

// versionsGap goes with codeNoVersion.
type versionsGap struct {
	Requested string   `json:"requested"`
	Supported []string `json:"supported"`
}

// params has what any of the methods takes.
type params struct {
	Meta struct {
		Version      string    `json:"io.modelcontextprotocol/protocolVersion"`
		Capabilities *struct{} `json:"io.modelcontextprotocol/clientCapabilities"`
	} `json:"_meta"`
	Version   string          `json:"protocolVersion"`
	Cursor    string          `json:"cursor"`
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

// result has what any of them gives.
type result struct {
	Type string `json:"resultType,omitempty"`
	Meta meta   `json:"_meta,omitzero"`
	*greeting
	*caching
	*outcome
	Tools     []offer    `json:"tools,omitzero"`
	Prompts   []struct{} `json:"prompts,omitzero"`
	Resources []struct{} `json:"resources,omitzero"`
	Templates []struct{} `json:"resourceTemplates,omitzero"`
}

type meta struct {
	Server       identity        `json:"io.modelcontextprotocol/serverInfo,omitzero"`
	Subscription json.RawMessage `json:"io.modelcontextprotocol/subscriptionId,omitempty"`
}

type identity struct {
	Name    string `json:"name"`
	Title   string `json:"title"`
	Version string `json:"version"`
}

type greeting struct {
	Version      string   `json:"protocolVersion,omitempty"`
	Versions     []string `json:"supportedVersions,omitempty"`
	Server       identity `json:"serverInfo,omitzero"`
	Instructions string   `json:"instructions"`
	Capabilities struct {
		Tools struct{} `json:"tools"`
	} `json:"capabilities"`
}

type caching struct {
	Millis int    `json:"ttlMs"`
	Scope  string `json:"cacheScope"`
}

// methods is the part of the protocol that a server of tools needs.
type methods struct {
	self  identity
	tools []offer
}

func (m methods) answer(ctx context.Context, r request, notify func(string, any)) (*result, *refusal) {
	var p params
	if r.Params != nil && unmarshal(r.Params, &p) != nil {
		return nil, refuse(codeInvalidParams, "the params are not those of %.100q; give an object, with each member of the type that the protocol says", r.Method)
	}
	modern := p.Meta.Version == stateless
	if p.Meta.Version != "" && !slices.Contains(versions, p.Meta.Version) {
		no := refuse(codeNoVersion, "version %.100q of the protocol is not supported; use one of %s", p.Meta.Version, strings.Join(versions, ", "))
		no.Data = &versionsGap{p.Meta.Version, versions}
		return nil, no
	} else if modern && p.Meta.Capabilities == nil {
		return nil, refuse(codeInvalidParams, "version %s needs io.modelcontextprotocol/clientCapabilities in _meta; {} will do", stateless)
	} else if p.Cursor != "" {
		return nil, refuse(codeInvalidParams, "no list here has a second page; leave out the cursor")
	}
	var answer result
	uncached := &caching{Scope: "public"} // an upgrade may change the tools at any time
	switch method := r.Method; {
	case method == "initialize" && !modern:
		if p.Version == stateless || !slices.Contains(versions, p.Version) {
			p.Version = lastHandshake
		}
		answer.greeting = &greeting{Version: p.Version, Server: m.self, Instructions: instructions}
	case method == "ping" && !modern:
	case method == "server/discover" && modern:
		answer = result{caching: uncached, greeting: &greeting{Versions: versions, Instructions: instructions}}
	case method == "subscriptions/listen" && modern: // nothing ever changes, so it is agreed to with no notifications, and ends
		answer.Meta.Subscription = r.ID
		notify("notifications/subscriptions/acknowledged", struct {
			Meta          meta     `json:"_meta"`
			Notifications struct{} `json:"notifications"`
		}{Meta: answer.Meta})
	case method == "tools/list":
		answer = result{caching: uncached, Tools: m.tools}
	case method == "tools/call":
		at := slices.IndexFunc(m.tools, func(o offer) bool { return o.Name == p.Name })
		if at < 0 {
			return nil, refuse(codeInvalidParams, "there is no tool %.100q; tools/list lists them", p.Name)
		}
		answer.outcome = m.tools[at].call(ctx, p.Arguments)
	// Some clients ask for these whatever the capabilities say, and show their user an error if refused.
	case method == "logging/setLevel" && !modern:
	case method == "prompts/list":
		answer = result{caching: uncached, Prompts: []struct{}{}}
	case method == "resources/list":
		answer = result{caching: uncached, Resources: []struct{}{}}
	case method == "resources/templates/list":
		answer = result{caching: uncached, Templates: []struct{}{}}
	default:
		return nil, refuse(codeNoMethod, "there is no method %.100q in this version of the protocol, or among those of a server of tools", method)
	}
	if modern {
		answer.Type, answer.Meta.Server = "complete", m.self
	}
	return &answer, nil
}
