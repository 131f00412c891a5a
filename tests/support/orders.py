"""The site of examples/orders: a login with a CSRF token, and an API behind it. It runs as a program too."""

import secrets

from tests.support.site import Site, as_json, page, redirect

PASSWORD = "open-sesame"
ORDERS = [{"id": n, "total": {"amount": n * 2.5}} for n in range(1, 101)]


def orders_site(port=0):
    tokens, signed_in = {}, set()

    def login(hit):
        if hit.method == "GET":
            session = secrets.token_hex(8)
            tokens[session] = secrets.token_hex(8)
            form = f"""<form id="login" method="post">
                <input type="hidden" name="csrf" value="{tokens[session]}">
                <input name="user"><input name="password" type="password"><button>Sign in</button></form>"""
            return page("Sign in", body=form, headers={"Set-Cookie": f"session={session}"})
        session = hit.cookies.get("session")
        if hit.form.get("csrf", "") != tokens.pop(session, None):
            return page("The form has expired", status=403)
        if hit.form.get("password") != PASSWORD:
            return page("Wrong password")
        signed_in.add(session)
        return redirect("/account")

    def orders(hit):
        if hit.cookies.get("session") not in signed_in:
            return as_json({"error": "sign in"}, status=401)
        start = hit.json["after"] or 0
        return {
            "orders": ORDERS[start : start + 10],
            "next": start + 10 if start + 10 < len(ORDERS) else None,
        }

    account = page("Account", body='<a class="logout" href="/logout">Sign out</a>')
    return Site({"/login": login, "/account": account, "/api/orders": orders}, port=port)


if __name__ == "__main__":
    with orders_site(8090) as site:
        print(f"Serving {site.origin}")
        site.stopping.wait()
