"""Made-up secrets in the places where they turn up, and code that only looks like that."""

import base64
import hashlib


def mixed(seed, length):
    text = base64.b64encode(hashlib.shake_128(seed.encode()).digest(2 * length + 30)).decode()
    return "".join(filter(str.isalnum, text))[:length]


def hexadecimal(seed, length):
    return hashlib.shake_128(seed.encode()).hexdigest(length)[:length]


VALUES = {
    "@W": lambda seed: "maple-lantern-" + ["orchard", "harbour", "meadow"][len(seed) % 3],
    "@P": lambda seed: f"Tr0ub4{mixed(seed, 5)}!x9",
    "@H": lambda seed: hexadecimal(seed, 32),
    "@M": lambda seed: mixed(seed, 40),
    "@B": lambda seed: base64.b64encode(b"ann:" + hexadecimal(seed, 20).encode()).decode(),
}
# Each has one of the marks above. A line that starts with `$` is the command that printed the rest.
SHAPES = r"""
AZURE_OPENAI_KEY=@H
export DB_PASSWORD_PROD=@W
DB_PASS="@P"
PGPASSWORD=@W psql -h db
JWT_SECRET_V2='@M'
+STRIPE_WEBHOOK=@M
    12	SMTP_PWD=@P
set API_TOKEN=@H
$env:GH_TOKEN = "@M"
set -gx OPENAI_KEY @M
ENV NPM_TOKEN @H
docker run -e MYSQL_ROOT_PASSWORD=@W mysql
environment:⏎  POSTGRES_PASSWORD: @W
  - REDIS_PASSWORD=@P
db:⏎  password: k9&@H
password: >-⏎  @M
env:⏎- name: DB_PASSWORD⏎  value: @W
{"name": "API_KEY", "value": "@H"}
{"Name": "/prod/db/password", "Type": "SecureString", "Value": "@P"}
{"ParameterKey": "DbPassword", "ParameterValue": "@P"}
apiVersion: v1⏎data:⏎  config: @B⏎kind: Secret
{"auths": {"registry.example.com": {"auth": "@B"}}}
"{\"client_secret\":\"@M\"}"
{'password': '@W'}
[default]⏎aws_secret_access_key = @M
spring.datasource.password=@W
password = @P
secret_key_base: @H
api_key = "@H"
//registry.example.com/:_authToken=@H
machine api.example.com⏎  login ann⏎  password @W
db.example.com:5432:shop:ann:@P
requirepass @P
<password>@W</password>
<add key="ApiKey" value="@H" />
<property name="db.password" value="@P"/>
<key>API_KEY</key>⏎<string>@H</string>
variable "db_password" {⏎  type = string⏎  default = "@W"⏎}
PrivateKey = @M=
psk="@W"
client-key-data: @M
Server=db;User Id=sa;Password=@P;Encrypt=true
DefaultEndpointsProtocol=https;AccountKey=@M==;EndpointSuffix=core
postgres://app:@P@db/shop
redis://:@W@cache:6379
app:@P@tcp(db:3306)/shop
jdbc:mysql://db/shop?user=ann&password=@W&ssl=true
sqlplus ann/@W@orcl
https://@H@git.example.com/ann/shop.git
https://api.example.com/v1/find?key=@H&q=tea
https://example.com/cb?access_token=@M#x
https://x.blob.example.net/c?sv=1&sig=@M%3D
otpauth://totp/shop?secret=@M&issuer=shop
mysql -u root -p@P shop
mysqldump --password=@W shop
sshpass -p '@P' ssh ann@host
redis-cli -h cache -a @W ping
docker login -u ann -p @M registry.example.com
echo "@M" | docker login --password-stdin
curl -u ann:@P https://example.com
curl -H 'X-Api-Key: @H' https://example.com
curl -H "PRIVATE-TOKEN: @M" https://example.com
curl -d 'username=ann&password=@W' https://example.com
curl -H 'Cookie: theme=dark; sessionid=@H' https://example.com
Set-Cookie: _shop=@M; Path=/; HttpOnly
Authorization: Basic @B
Ocp-Apim-Subscription-Key: @H
vault login --token @M
helm install --set auth.rootPassword=@P db
kubectl create secret generic db --from-literal=password=@W
aws configure set aws_secret_access_key @M
gh secret set DEPLOY_KEY --body "@M"
openssl pkcs12 -passout pass:@W
keytool -storepass @P
htpasswd -b .htpasswd ann @W
sqlcmd -S db -U sa -P '@P'
ConvertTo-SecureString "@P" -AsPlainText
CREATE USER app WITH PASSWORD '@W';
ALTER USER ann IDENTIFIED BY '@W';
INSERT INTO users (name, password, age) VALUES ('ann', '@P', 3);
 id | name | api_key⏎----+------+--------⏎  1 | ann  | @H
user,password⏎ann,@P
| Password | `@P` |
token            @M
key = os.getenv("API_KEY", "@H")
const secret = process.env.JWT_SECRET || "@M";
password: ${DB_PASSWORD:-@W}
password=${db.password:@P}
define('DB_PASSWORD', '@P');
'password' => '@W',
apiKey := "@H"
password: str = "@P"
const API_KEY: &str = "@M";
client.setPassword("@P")
headers.set("x-api-key", "@H")
requests.get(url, auth=("ann", "@W"))
smtp.login("ann", "@W")
if (password === "@P") {
jwt.sign(claims, "@M")
const token =⏎  "@M";
The password for ann is @P.
My API key is @M, keep it safe.
**Token:** `@M`
Your new token: @H
$ cat .env⏎MAILER=@M
$ cat config/master.key⏎@H
$ gh auth token⏎@H
$ printenv DEPLOY_KEY⏎@M
""".strip().split("\n")
CODE = r"""
app.get("/home/settings", show); <Link to="/home/profile">; fetch("/Users/Login")
WORKDIR /home/node/app
<input type={hidden ? 'password' : 'text'} name="password" placeholder="Enter your password" />
def refresh(token: OAuth2Token): return OAuth2Token(token.scope)
password = form.cleaned_data["password"]
connect(user=user, password=password, token=access_token)
  password: string;
    password: Optional[str] = None
  token: response.data.token,
const secret = await getSecret(name);
apiKey: process.env.OPENAI_API_KEY,
key = sha256Hex(value2)
TOKEN_KEY = "auth_token"
API_KEY=your_api_key_here
password: ${{ secrets.DB_PASSWORD }}
PASSWORD=$FROM_ENV SECRET_FILE=/run/secrets/db PWD=/srv/shop
max_tokens=4096 input_tokens: 123456 token_count = 12
errors = {password: "Password must have 8 characters"}
fields = ["password", "username", "token"]
--- PASS: TestBase64Decode2 (0.00s)
PASS src/auth2/login.test.ts
"key": "550e8400-e29b-41d4-a716-446655440000", "cacheKey": "a1b2c3d4e5f6a7b8c9d0a1b2c3d4"
session_id: 550e8400-e29b-41d4-a716-446655440000
commit 3f2a9c1b7d4e5f60718293a4b5c6d7e8f9012345 Fix the token parser
mysql -u root -p shop; docker run -p 8080:80 web; mkdir -p a/b
The password is stored in the keychain, and the token is valid for 3600s.
internal/auth/auth_test.go:682:func TestLogin2(t *testing.T) {
Tests pass: `bun test`. I'll pass `protocol.V0`. pw := &progressWriter{out: w}
HEX_PAT = "[0-9A-Fa-f]{1,4}"; names = ['NSHTTPCookie', 'NSHTTPURLResponse2']
sk_buff_allocation_failure_counter_total secret_manager_client_configuration_options
""".strip().split("\n")


def planted(shape):
    """The command, its output, and the secret in that."""
    mark = next(mark for mark in VALUES if mark in shape)
    text = shape.replace(mark, secret := VALUES[mark](shape), 1).replace("⏎", "\n")
    command, _, output = text[2:].partition("\n") if text.startswith("$ ") else ("./show", "", text)
    return command, output + "\n", secret
