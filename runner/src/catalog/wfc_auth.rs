//! An authentication file of Web Fuzzing Commons, as login requests and headers.
//! The format: <https://github.com/WebFuzzing/Commons/blob/master/auth.md>

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::source::Document;
use super::steps::Request;
use super::target::on_loopback;
use super::template::{Pattern, Template};
use crate::Error;

const TOKEN: &str = "AUTH_TOKEN";
const COOKIES: &str = "AUTH_COOKIES";

/// How one user of the file gets in.
#[derive(Debug, Default)]
pub struct Authentication {
    pub login: Vec<Request>,
    pub headers: BTreeMap<String, Template>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct User {
    #[serde(default)]
    fixed_headers: Vec<AuthHeader>,
    login_endpoint_auth: Option<AuthEndpoint>,
    create_users: Option<AuthEndpoint>,
}

#[derive(Deserialize)]
struct AuthHeader {
    name: String,
    value: TextOrNumber,
}

/// Where a user logs in, or is made.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AuthEndpoint {
    endpoint: Option<String>,
    #[serde(rename = "externalEndpointURL")]
    external_url: Option<String>,
    verb: Option<String>,
    content_type: Option<String>,
    #[serde(default)]
    headers: Vec<AuthHeader>,
    payload_raw: Option<String>,
    payload_user_pwd: Option<Password>,
    #[serde(default)]
    expect_cookies: bool,
    token: Option<Token>,
    #[serde(default)]
    generators: Vec<Generator>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Password {
    username: TextOrNumber,
    password: TextOrNumber,
    username_field: String,
    password_field: String,
}

/// The aliases and `headerPrefix` are those of the format's earlier version.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Token {
    extract_from: Option<String>,
    #[serde(alias = "extractFromField")]
    extract_selector: String,
    send_in: Option<String>,
    #[serde(alias = "httpHeaderName")]
    send_name: String,
    send_template: Option<String>,
    header_prefix: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Generator {
    place_holder: String,
    #[serde(default)]
    min_length: u16,
    max_length: Option<u16>,
    #[serde(default)]
    prefix: String,
    #[serde(default)]
    postfix: String,
}

/// A string, which YAML reads as a number if it is a password such as 123456.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct TextOrNumber(String);

impl TryFrom<Value> for TextOrNumber {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Number(_) | Value::Bool(_) => Ok(Self(value.to_string())),
            _ => Err("a header's value, a user name and a password must be strings"),
        }
    }
}

impl Authentication {
    /// Reads how the user `name` logs in. Without a name, it takes the file's first user.
    pub fn read(document: &Document, name: Option<&str>) -> Result<Self, Error> {
        let json =
            wafp_formats::yaml_to_json(&document.text).map_err(|it| document.mistake("", it))?;
        let file: Value = serde_json::from_slice(&json).unwrap_or_default();
        let users = file["auth"].as_array().filter(|users| !users.is_empty());
        let users = users.ok_or_else(|| document.mistake("auth", "`auth` must list some users"))?;
        let names: Vec<_> = users.iter().map(|user| user["name"].as_str()).collect();
        let Some(index) = names.iter().position(|its| name.is_none() || *its == name) else {
            let known = Vec::from_iter(names.into_iter().flatten()).join(", ");
            let message = format!("it has no user `{}`; it has {known}", name.unwrap_or_default());
            return Err(document.mistake("auth", message));
        };
        let user = with_defaults(users[index].clone(), &file["authTemplate"]);
        let user = User::deserialize(user).map_err(|error| error.to_string());
        let name = names[index].unwrap_or_default();
        let mistake = |cause| document.mistake(name, format!("the user `{name}`: {cause}"));
        user.and_then(Self::of_user).map_err(mistake)
    }

    fn of_user(user: User) -> Result<Self, String> {
        let mut result = Self { login: Vec::new(), headers: templates(&user.fixed_headers) };
        let generators = user.create_users.as_ref().map_or(&[][..], |it| &it.generators);
        if let Some(creation) = &user.create_users {
            result.login.push(creation.request(generators)?);
        }
        if let Some(login) = &user.login_endpoint_auth {
            let mut request = login.request(generators)?;
            if login.expect_cookies {
                request.from_header.insert(COOKIES.into(), "Set-Cookie".into());
                result.headers.insert("Cookie".into(), Template(format!("${{{COOKIES}}}")));
            }
            match &login.token {
                Some(token) => {
                    token.extract_in(&mut request)?;
                    result.headers.insert(token.send_name.clone(), token.header_value()?);
                }
                None if login.expect_cookies => {}
                None => return Err("its login needs `token` or `expectCookies`".into()),
            }
            result.login.push(request);
        }
        if result.headers.is_empty() {
            return Err("it needs `fixedHeaders` or `loginEndpointAuth`".into());
        }
        Ok(result)
    }
}

/// `value`, with what it leaves out taken from `defaults`, at any depth.
fn with_defaults(value: Value, defaults: &Value) -> Value {
    match (value, defaults) {
        (Value::Null, _) => defaults.clone(),
        (Value::Object(mut fields), Value::Object(defaults)) => {
            for (key, default) in defaults {
                let own = fields.remove(key).unwrap_or_default();
                fields.insert(key.clone(), with_defaults(own, default));
            }
            Value::Object(fields)
        }
        (value, _) => value,
    }
}

fn templates(headers: &[AuthHeader]) -> BTreeMap<String, Template> {
    headers.iter().map(|it| (it.name.clone(), Template::literal(&it.value.0))).collect()
}

impl AuthEndpoint {
    fn request(&self, generators: &[Generator]) -> Result<Request, String> {
        let url = match (&self.endpoint, &self.external_url) {
            (Some(path), _) => format!("/{}", path.trim_start_matches('/')),
            (None, Some(url)) if Url::parse(url).ok().and_then(on_loopback).is_some() => {
                url.clone()
            }
            (None, Some(_)) => return Err("`externalEndpointURL` must be on this machine".into()),
            (None, None) => return Err("`endpoint` is missing".into()),
        };
        let mut headers = templates(&self.headers);
        let body = self.payload(generators)?;
        if let Some(content_type) = self.content_type.as_ref().filter(|_| body.is_some()) {
            headers.retain(|name, _| !name.eq_ignore_ascii_case("content-type"));
            headers.insert("Content-Type".into(), Template::literal(content_type));
        }
        Ok(Request {
            url: Template::literal(&url),
            method: self.verb.clone(),
            headers,
            json: None,
            form: None,
            body: body.as_deref().map(Template::literal),
            from_json: BTreeMap::new(),
            from_header: BTreeMap::new(),
            from_body: BTreeMap::new(),
        })
    }

    fn payload(&self, generators: &[Generator]) -> Result<Option<String>, String> {
        let generated = |text: &str| {
            let fill = |text: String, it: &Generator| text.replace(&it.place_holder, &it.value());
            generators.iter().fold(text.to_owned(), fill)
        };
        let Some(user) = self.payload_user_pwd.as_ref().filter(|_| self.payload_raw.is_none())
        else {
            return Ok(self.payload_raw.as_deref().map(generated));
        };
        let fields = BTreeMap::from([
            (&user.username_field, generated(&user.username.0)),
            (&user.password_field, generated(&user.password.0)),
        ]);
        let content_type = self.content_type.as_deref().unwrap_or_default().to_lowercase();
        if content_type.contains("json") {
            Ok(Some(json!(fields).to_string()))
        } else if content_type.contains("x-www-form-urlencoded") {
            Ok(Some(form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish()))
        } else {
            Err("`payloadUserPwd` needs the `contentType` of JSON or of a form".into())
        }
    }
}

impl Token {
    fn extract_in(&self, request: &mut Request) -> Result<(), String> {
        let selector = self.extract_selector.clone();
        match self.extract_from.as_deref().unwrap_or("body") {
            "header" => drop(request.from_header.insert(TOKEN.into(), selector)),
            // The empty pointer is the whole body, which may or may not be quoted as JSON.
            "body" if selector.is_empty() => {
                let whole = Pattern::try_from(r#"[^"\s][^"\r\n]*"#.to_owned());
                request.from_body.insert(TOKEN.into(), whole.expect("a valid pattern"));
            }
            "body" if selector.starts_with('/') => {
                request.from_json.insert(TOKEN.into(), selector);
            }
            "body" => return Err(format!("write the token's pointer as /{selector}")),
            other => return Err(format!("`extractFrom` is `body` or `header`, not `{other}`")),
        }
        Ok(())
    }

    fn header_value(&self) -> Result<Template, String> {
        if self.send_in.as_deref().is_some_and(|place| place != "header") {
            return Err(
                "fuzzers are given a token only in a header, so `sendIn` must say so".into()
            );
        }
        let text = match (&self.send_template, &self.header_prefix) {
            (Some(template), _) => template.clone(),
            (None, prefix) => format!("{}{{token}}", prefix.as_deref().unwrap_or_default()),
        };
        if !text.contains("{token}") {
            return Err("`sendTemplate` must hold {token}".into());
        }
        Ok(Template(Template::literal(&text).0.replace("{token}", &format!("${{{TOKEN}}}"))))
    }
}

impl Generator {
    /// Each run has a fresh target, so the same name serves every time.
    fn value(&self) -> String {
        let length = self.min_length.max(16).min(self.max_length.unwrap_or(u16::MAX));
        let fixed = self.prefix.chars().count() + self.postfix.chars().count();
        let own_length = usize::from(length).saturating_sub(fixed).max(1);
        let own: String = "wafp".chars().cycle().take(own_length).collect();
        format!("{}{own}{}", self.prefix, self.postfix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, user: Option<&str>) -> Result<Authentication, String> {
        let document = Document { path: "auth.yaml".into(), text: text.into() };
        Authentication::read(&document, user).map_err(|error| error.to_string())
    }

    fn filled(template: &Template) -> String {
        template.fill(&[(TOKEN.into(), "T".into()), (COOKIES.into(), "a=b".into())].into())
    }

    const TWO_USERS: &str = r#"
auth:
  - name: admin
    loginEndpointAuth: {payloadRaw: '{"user": "admin", "password": "pa$${x}"}'}
  - name: guest
    loginEndpointAuth:
      contentType: application/x-www-form-urlencoded
      payloadUserPwd: {username: a b, password: 123456, usernameField: u, passwordField: p}
      token: {extractFrom: header, extractSelector: X-Token}
authTemplate:
  loginEndpointAuth:
    endpoint: /api/login
    verb: POST
    contentType: application/json
    token: {extractFrom: body, extractSelector: /token, sendIn: header, sendName: Authorization,
            sendTemplate: "Bearer {token}"}
"#;

    #[test]
    fn a_user_is_merged_with_the_template_and_dollar_signs_stay() {
        let admin = read(TWO_USERS, None).unwrap();
        let body = filled(admin.login[0].body.as_ref().unwrap());
        assert_eq!(body, r#"{"user": "admin", "password": "pa$${x}"}"#);
        assert_eq!(admin.login[0].url.0, "/api/login");
        assert_eq!(admin.login[0].from_json[TOKEN], "/token");
        assert_eq!(filled(&admin.headers["Authorization"]), "Bearer T");

        let guest = read(TWO_USERS, Some("guest")).unwrap();
        assert_eq!(filled(guest.login[0].body.as_ref().unwrap()), "p=123456&u=a+b");
        assert_eq!(guest.login[0].from_header[TOKEN], "X-Token");
        assert_eq!(filled(&guest.headers["Authorization"]), "Bearer T");
    }

    #[test]
    fn the_earlier_format_cookies_and_fixed_headers_are_read() {
        let text = r#"{"auth": [{"name": "a", "fixedHeaders": [{"name": "X-Key", "value": 7}],
            "loginEndpointAuth": {"endpoint": "/in", "verb": "GET", "expectCookies": true, "token":
            {"extractFromField": "/t", "httpHeaderName": "Authorization", "headerPrefix": "JWT "}}}]}"#;
        let headers = read(text, None).unwrap().headers;
        let headers = headers.iter().map(|(name, value)| format!("{name}: {}", filled(value)));
        assert_eq!(Vec::from_iter(headers), ["Authorization: JWT T", "Cookie: a=b", "X-Key: 7"]);
    }

    #[test]
    fn a_user_that_the_file_creates_logs_in_under_the_same_name() {
        let text = "
auth:
  - name: new
    createUsers:
      {endpoint: /users, verb: POST, payloadRaw: 'make {$name}',
       generators: [{placeHolder: '{$name}', prefix: u_, postfix: '@x', maxLength: 10}]}
    loginEndpointAuth: {endpoint: /in, verb: POST, payloadRaw: 'I am {$name}', expectCookies: true}";
        let login = read(text, None).unwrap().login;
        let bodies = login.iter().map(|request| filled(request.body.as_ref().unwrap()));
        assert_eq!(Vec::from_iter(bodies), ["make u_wafpwa@x", "I am u_wafpwa@x"]);
    }

    #[test]
    fn what_cannot_be_used_is_named() {
        for (old, new, cause) in [
            ("sendIn: header", "sendIn: query", "only in a header"),
            ("endpoint: /api/login", "externalEndpointURL: http://a.invalid/", "on this machine"),
            ("Selector: /token", "Selector: token", "pointer as /token"),
            ("sendName: Authorization,", "", "missing field `sendName`"),
            ("Bearer {token}", "Bearer", "must hold {token}"),
        ] {
            let message = read(&TWO_USERS.replace(old, new), None).unwrap_err();
            assert!(message.starts_with("auth.yaml:3: the user `admin`"), "{message}");
            assert!(message.contains(cause), "{message}");
        }
        assert!(read(TWO_USERS, Some("x")).unwrap_err().ends_with("it has admin, guest"));
        assert!(read("users: []", None).unwrap_err().contains("must list some users"));
    }
}
