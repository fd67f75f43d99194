from django.utils.functional import SimpleLazyObject

from tests.projects.headless.models import User


def identify_caller(get_response):
    """A user's key serves as their token. A visitor's user is a lazy None."""

    def handle(request):
        token = request.headers.get("Token")
        request.user = SimpleLazyObject(lambda: token and User.objects.filter(pk=token).first())
        request.channel = request.headers.get("Channel", "uk")
        return get_response(request)

    return handle
