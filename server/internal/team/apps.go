package team

import (
	"context"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/near"
	"github.com/purserhq/purser/server/internal/store"
)

// maxApps keeps the viewer's list of who may embed it within what proxies allow a header.
const maxApps = 32

// Apps lists the installed workplaces, by name.
func (t *Team) Apps(ctx context.Context) ([]proto.App, error) {
	apps, err := look(ctx, t, store.Tx.Apps)
	return append([]proto.App{}, apps...), err
}

// AddApp makes an issuer trusted, which nothing else does.
func (t *Team) AddApp(ctx context.Context, who Caller, req proto.AppRequest) (proto.App, error) {
	return act(ctx, t, who, func(c *change) (app proto.App, err error) {
		if !c.who.Role.Manages() {
			return app, proto.Errorf(proto.CodeDenied, "only an owner or admin can install an app; ask one")
		} else if err := proto.CheckName("workplace", req.Name); err != nil {
			return app, err
		} else if req.Issuer, err = proto.ParseOrigin(req.Issuer); err != nil {
			return app, err
		} else if req.Scopes, err = parseScopes(req.Scopes); err != nil {
			return app, err
		}
		apps, err := c.Apps()
		if err != nil {
			return app, err
		} else if len(apps) >= maxApps {
			return app, proto.Errorf(proto.CodeTooLarge, "the team has %d apps, which is the limit; remove one", maxApps)
		}
		for _, other := range apps {
			if other.Issuer == req.Issuer || store.NameKey(other.Name) == store.NameKey(req.Name) {
				return app, proto.Errorf(proto.CodeExists, "the app %s is installed already, at %s; choose another name and issuer, or first run `purser apps rm %[1]s`", other.Name, other.Issuer)
			}
		}
		app = proto.App{ID: proto.NewID('a'), AppRequest: req, By: c.who.Name, CreatedAt: c.now}
		detail := words(app.Name+" at "+app.Issuer, strings.Join(app.Scopes, ", "))
		if app.Strict {
			detail = words(detail, "strict")
		}
		c.log(audit.Entry{Event: appAdded, Detail: detail})
		return app, c.AddApp(app)
	})
}

func parseScopes(typed []string) (scopes []string, err error) {
	known := []string{proto.ScopeSurfaces, proto.ScopeSessions}
	for _, scope := range typed {
		if scope = strings.ToLower(scope); !slices.Contains(known, scope) {
			return nil, proto.Errorf(proto.CodeInvalid, "%q is not something to consent to; %s", echo(scope), near.Suggest(scope, known, "there are"))
		}
		scopes = append(scopes, scope)
	}
	if len(scopes) == 0 {
		return nil, proto.Errorf(proto.CodeInvalid, "an app needs consent to something; give %s, or both", strings.Join(known, ", "))
	}
	return slices.Compact(slices.Sorted(slices.Values(scopes))), nil
}

// RemoveApp ends the trust in an issuer, with its bindings, its publications and their grants.
func (t *Team) RemoveApp(ctx context.Context, who Caller, ref string) (proto.App, error) {
	return act(ctx, t, who, func(c *change) (app proto.App, err error) {
		if !c.who.Role.Manages() {
			return app, proto.Errorf(proto.CodeDenied, "only an owner or admin can remove an app; ask one")
		}
		apps, err := c.Apps()
		if err != nil {
			return app, err
		}
		app, found := newIndex(apps, func(a proto.App) (string, string) { return a.ID, a.Name }).find(ref)
		if !found {
			return app, proto.Errorf(proto.CodeNotFound, "no app is called %q; `purser apps` lists them", echo(ref))
		}
		c.log(audit.Entry{Event: appRemoved, Detail: app.Name + " at " + app.Issuer})
		if err := c.unpublishAll(app.ID, "as the app "+app.Name+" was removed"); err != nil {
			return app, err
		}
		return app, c.DeleteApp(app.ID)
	})
}

// consentedApp finds the app that something is about to be opened to.
func (c *change) consentedApp(issuer, scope string) (proto.App, error) {
	app, consented, err := appAt(c.Tx, issuer, scope)
	if err == nil && app.ID == "" {
		err = proto.Errorf(proto.CodeNotFound, "no app is installed at %s; an owner or admin can run `purser apps add NAME --issuer %[1]s --consent %s`", issuer, scope)
	} else if err == nil && !consented {
		err = proto.Errorf(proto.CodeDenied, "the app %s was installed without consent to %s; ask an owner or admin to install it again with that", app.Name, scope)
	}
	return app, err
}

// appAt finds the app with exactly that issuer, and reports whether it has consent to a scope.
func appAt(tx store.Tx, issuer, scope string) (app proto.App, consented bool, err error) {
	apps, err := tx.Apps()
	if i := slices.IndexFunc(apps, func(a proto.App) bool { return a.Issuer == issuer }); i >= 0 {
		app = apps[i]
	}
	return app, slices.Contains(app.Scopes, scope), err
}
