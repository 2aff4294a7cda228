package api

import (
	"net/http"

	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

func tokenRoutes() []route {
	return []route{
		answering(route{pattern: "GET /v1/whoami", id: "whoAmI", summary: "Show the token of this request", needs: token.Read},
			func(c *call) (token.Token, error) { return c.Token, nil }),
		answering(route{pattern: "GET /v1/tokens", id: "listTokens", summary: "List the workspace's tokens by id", needs: token.ManageTokens, query: paged()},
			func(c *call) (apistore.Page[token.Token], error) {
				list, err := token.List(c.ctx, c.Workspace)
				return c.pageByName(list, err, func(t token.Token) string { return t.ID })
			}),
		taking(route{pattern: "POST /v1/tokens", id: "createToken", summary: "Make a token; its secret is shown this once", needs: token.ManageTokens, status: http.StatusCreated},
			func(c *call, wish token.Wish) (token.Issued, error) {
				if err := wish.Validate(); err != nil {
					return token.Issued{}, invalid(err)
				}
				return c.CreateToken(c.ctx, wish)
			}),
		answering(route{pattern: "POST /v1/tokens/{token_id}/revoke", id: "revokeToken", summary: "End a token, stop its jobs and suspend its schedules", needs: token.ManageTokens},
			func(c *call) (token.Token, error) { return c.RevokeToken(c.ctx, c.request.PathValue("token_id")) }),
	}
}
