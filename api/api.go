// Package api serves programs: the proxy, the REST API and the health checks. A handler parses, calls and renders.
package api

import (
	"log/slog"
	"reflect"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"

	"sluice/domain"
	"sluice/internal/alert"
	"sluice/internal/auth"
	"sluice/internal/control"
	"sluice/internal/idempotency"
	"sluice/internal/jobs"
	"sluice/internal/ledger"
	"sluice/internal/provider"
	"sluice/internal/relay"
	"sluice/internal/store"
	"sluice/limiter"
)

// Prefix is where the REST API lives.
const Prefix = "/api/v1"

// Server is the APIs and what they work with.
type Server struct {
	Control   *control.Control
	Limiter   *limiter.Limiter
	Ledger    *ledger.Ledger
	Relay     *relay.Relay
	Store     *store.Store
	Jobs      *jobs.Service
	Keeper    *idempotency.Keeper
	Auth      *auth.Auth
	Alerts    *alert.Alerts
	PublicURL string
	Log       *slog.Logger

	rest huma.API
}

// Mount adds the proxy's and the REST API's routes to the engine.
func (s *Server) Mount(engine *gin.Engine) {
	for _, api := range []domain.API{domain.OpenAIAPI, domain.AnthropicAPI, domain.GeminiAPI} {
		engine.Any("/"+string(api)+"/*path", s.proxy(api))
	}
	// For an upload's bytes, Gemini's SDKs keep the base URL's host and drop its path.
	engine.POST(provider.UploadPath+"/*path", s.proxy(domain.GeminiAPI))
	s.rest = humagin.NewWithGroup(engine, engine.Group(Prefix), restConfig(s.PublicURL))
	s.admitRoutes()
	s.setupRoutes()
	s.invitationRoutes()
	s.jobRoutes()
	s.logRoutes()
	s.statusRoutes()
	s.alertRoutes()
}

func restConfig(publicURL string) huma.Config {
	config := huma.DefaultConfig("Sluice", "1")
	config.Servers = []*huma.Server{{URL: publicURL + Prefix}}
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil // the docs page needs a CDN; the hook adds $schema to answers
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"key": {Type: "http", Scheme: "bearer"}}
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[domain.Nanos](), reflect.TypeFor[float64]())
	format := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshal}
	config.Formats = map[string]huma.Format{"application/json": format, "json": format}
	return config
}
