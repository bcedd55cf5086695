// An OpenID provider on loopback that signs in whichever email address is typed.
// Like Okta and Authelia, it puts the email claims in UserInfo and not in the ID token.
// Usage: node server.js PORT ISSUER CLIENT_JSON
import { createServer } from "node:http";
import Provider from "oidc-provider";

const [port, issuer, client] = process.argv.slice(2);

const provider = new Provider(issuer, {
  clients: [JSON.parse(client)],
  claims: { email: ["email", "email_verified"] },
  cookies: { keys: ["a key for tests"] },
  features: { devInteractions: { enabled: false } }, // Those pages load fonts from the internet.
  findAccount: (_, email) => ({
    accountId: email,
    claims: () => ({ sub: email, email, email_verified: true }),
  }),
  async loadExistingGrant({ oidc }) {
    const { accountId } = oidc.session;
    const grant = new oidc.provider.Grant({ accountId, clientId: oidc.client.clientId });
    grant.addOIDCScope("openid email");
    await grant.save();
    return grant;
  },
});
provider.proxy = true;
const handleProtocolRequest = provider.callback();

createServer((request, response) => {
  const url = new URL(request.url, issuer);
  if (!url.pathname.startsWith("/interaction/")) {
    return handleProtocolRequest(request, response);
  }
  const accountId = url.searchParams.get("email");
  if (accountId) {
    return provider.interactionFinished(request, response, { login: { accountId } });
  }
  response.setHeader("Content-Type", "text/html");
  return response.end('<form><input name="email" aria-label="Email"></form>');
}).listen(Number(port), "127.0.0.1");
