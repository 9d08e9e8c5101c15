// An OpenID provider for the tests: `node provider.cjs PORT REDIRECT_URI`, with the npm package
// oidc-provider on NODE_PATH. Its sign-in form takes the person's claims, and how to spoil the answer.

const crypto = require("node:crypto");
const { text } = require("node:stream/consumers");

const [port, redirectUri] = process.argv.slice(2);
const newKey = () => crypto.generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey;
const [key, strangersKey] = [newKey(), newKey()];
const FORM = `<!doctype html><title>Provider</title><link rel="icon" href="data:,"><form method="post">
  <input name="claims"><input name="spoil"><button>Continue</button></form>`;
let claims, spoil;

function spoilt(token) {
  const [header, payload] = token.split(".");
  const { forged, ...changes } = spoil;
  const body = JSON.stringify({ ...JSON.parse(Buffer.from(payload, "base64url")), ...changes });
  const signed = `${header}.${Buffer.from(body).toString("base64url")}`;
  const signature = crypto.sign("sha256", Buffer.from(signed), forged ? strangersKey : key);
  return `${signed}.${signature.toString("base64url")}`;
}

import(require.resolve("oidc-provider")).then(({ default: Provider }) => {
  const provider = new Provider(`http://127.0.0.1:${port}`, {
    clients: [{ client_id: "forgewatch", client_secret: "shared", redirect_uris: [redirectUri] }],
    jwks: { keys: [key.export({ format: "jwk" })] },
    cookies: { keys: ["for the tests"] },
    claims: { profile: ["preferred_username", "groups"], email: ["email"] },
    features: { devInteractions: { enabled: false } },
    findAccount: (_, accountId) => ({ accountId, claims: () => claims }),
  });

  provider.use(async (context, next) => {
    if (!context.path.startsWith("/interaction/")) {
      await next();
      if (context.path === "/token" && spoil) context.body.id_token = spoilt(context.body.id_token);
    } else if (context.method === "GET") {
      context.body = FORM;
    } else {
      const form = new URLSearchParams(await text(context.req));
      [claims, spoil] = ["claims", "spoil"].map((name) => JSON.parse(form.get(name)));
      const grant = new provider.Grant({ accountId: claims.sub, clientId: "forgewatch" });
      grant.addOIDCScope("openid profile email");
      const result = { login: { accountId: claims.sub }, consent: { grantId: await grant.save() } };
      context.status = 303;
      context.redirect(await provider.interactionResult(context.req, context.res, result));
    }
  });

  provider.listen(port, "127.0.0.1", () => console.log("The provider is ready."));
});
