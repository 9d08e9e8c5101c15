from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LogoutView
from django.urls import path
from django.views.generic import RedirectView

from forgewatch_site.accounts import sign_in, sign_on
from forgewatch_site.accounts.two_factor_page import two_factor_page

to_sign_in = login_not_required(RedirectView.as_view(pattern_name="login", query_string=True))

pages = [
    path("sign-in/", sign_in.PasswordStep.as_view(), name="login"),
    path("sign-in/code/", sign_in.code_step, name="sign-in-code"),
    path("sign-on/", sign_on.start, name="sign-on"),
    path("sign-on/return/", sign_on.finish, name="sign-on-return"),
    path("sign-out/", LogoutView.as_view(), name="logout"),
    path("invitation/<uidb64>/<token>/", sign_in.InvitationPage.as_view(), name="invitation"),
    path("two-factor/", two_factor_page, name="two-factor"),
    path("admin/login/", to_sign_in),  # The admin site's own form would ask for no code.
]
