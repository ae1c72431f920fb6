package node

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/gin-gonic/gin"

	"sluice/api"
	"sluice/web"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 30 * time.Second
	// idleTimeout outlasts a load balancer's, so that it never sends a call down a connection that we are closing.
	idleTimeout = 11 * time.Minute
)

func init() { gin.SetMode(gin.ReleaseMode) }

func (n *Node) handler() (http.Handler, error) {
	engine := gin.New()
	engine.UseRawPath, engine.UnescapePathValues = true, false // a route's name may hold a slash
	engine.Use(unescapeParams)
	if err := engine.SetTrustedProxies(n.TrustedProxies); err != nil {
		return nil, fmt.Errorf("--trusted-proxies: %w", err)
	}
	engine.GET("/healthz", func(c *gin.Context) { c.String(http.StatusOK, n.health()) })
	engine.GET("/readyz", func(c *gin.Context) {
		if n.draining.Load() {
			c.String(http.StatusServiceUnavailable, "shutting down\n")
			return
		}
		c.String(http.StatusOK, n.health())
	})
	(&api.Server{
		Control: n.Control, Limiter: n.Limiter, Ledger: n.Ledger, Relay: n.Relay, Store: n.Store, Auth: n.Auth,
		Jobs: n.Jobs, Keeper: n.keeper, Alerts: n.Alerts, PublicURL: n.PublicURL, Log: n.Log,
	}).Mount(engine)
	dashboard := web.New(web.Config{
		Auth: n.Auth, Control: n.Control, Limiter: n.Limiter, Ledger: n.Ledger, Store: n.Store, Jobs: n.Jobs,
		Alerts: n.Alerts, PublicURL: n.PublicURL, Log: n.Log,
	})
	dashboard.Mount(engine)
	engine.NoRoute(func(c *gin.Context) {
		if strings.HasPrefix(c.Request.URL.Path, "/api/") {
			api.NotFound(c)
			return
		}
		dashboard.NotFound(c)
	})
	return engine, nil
}

func (n *Node) serve(context.Context) error {
	handler, err := n.handler()
	if err != nil {
		return err
	}
	calls, cut := context.WithCancelCause(context.Background())
	n.cutCalls = cut
	n.server = &http.Server{
		Handler:           n.noteTraffic(api.DropStalled(handler)),
		BaseContext:       func(net.Listener) context.Context { return calls },
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(n.Log.Handler(), slog.LevelWarn),
	}
	n.background.Go(func() {
		if err := n.accept(); !n.draining.Load() {
			n.fail(fmt.Errorf("cannot serve: %w", err))
		}
	})
	return nil
}
